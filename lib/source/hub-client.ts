// Requests to the hub: the token, proxies, waits, and what a refusal means.
import { setTimeout } from 'node:timers/promises';
import { EnvHttpProxyAgent, fetch, type Response } from 'undici';
import { InputError, messageOf } from '../io/check.js';
import type { Observer } from './located.js';
import { type HubName, hubUrl } from './names.js';
import { readTrimmed } from './stores/files.js';
import { tokenPath } from './stores/huggingface.js';

/** The hub counts requests over five minutes, so it has no need to ask for more. */
const LONGEST_WAIT_SECONDS = 300;
const MOST_WAITS = 3;

/** A failure that trying again at once would not mend. */
export class HubBusyError extends Error {}

const isOn = (variable: string) => /^(1|on|yes|true)$/i.test(process.env[variable] ?? '');

/** As curl reads it: in either case, and with or without a scheme. */
function proxyFor(protocol: string): string | undefined {
  const variable = [`${protocol}_proxy`, 'all_proxy']
    .flatMap((name) => [name, name.toUpperCase()])
    .find((name) => process.env[name]);
  if (!variable) return undefined;
  const address = (process.env[variable] as string)
    .replace(/^(?!\w+:\/\/)/, 'http://')
    .replace(/^socks5?h?:/, 'socks5:');
  // The address may hold a password, so it is not shown.
  if (!/^(https?|socks5):/i.test(address) || !URL.canParse(address))
    throw new InputError(`${variable} is not an http, https or socks5 address. Correct or unset it.`);
  return address;
}

/** How long a response asks for, in the standard header or in the hub's own. */
function secondsAsked({ headers }: Response): number | undefined {
  const asked = headers.get('retry-after') ?? /\bt=(\d+)/.exec(headers.get('ratelimit') ?? '')?.[1] ?? '';
  const seconds = /^[\d.]+$/.test(asked) ? Number(asked) : (Date.parse(asked) - Date.now()) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(0, Math.ceil(seconds));
}

export class HubClient {
  private constructor(
    private readonly name: HubName,
    private readonly observer: Observer,
    private readonly token: { value: string; origin: string } | undefined,
    private readonly dispatcher: EnvHttpProxyAgent,
  ) {}

  static async open(name: HubName, observer: Observer): Promise<HubClient> {
    if (isOn('HF_HUB_OFFLINE'))
      throw new InputError(
        `${name.repository} is not on this machine, and HF_HUB_OFFLINE is set. Unset it to download.`,
      );
    if (!URL.canParse(hubUrl()))
      throw new InputError(`HF_ENDPOINT is not an address: ${hubUrl()}. Correct or unset it.`);
    const saved = isOn('HF_HUB_DISABLE_IMPLICIT_TOKEN') ? '' : await readTrimmed(tokenPath());
    const token = [
      ...['HF_TOKEN', 'HUGGING_FACE_HUB_TOKEN'].map((origin) => ({
        value: process.env[origin]?.trim() ?? '',
        origin,
      })),
      { value: saved, origin: tokenPath() },
    ].find(({ value }) => value);
    if (token && /[^!-~]/.test(token.value))
      throw new InputError(`The token in ${token.origin} has a character that no token has. Copy it again.`);
    // Many proxies tunnel only to port 443, so plain HTTP is forwarded instead.
    const proxies = {
      httpProxy: proxyFor('http') ?? '',
      httpsProxy: proxyFor('https') ?? '',
      proxyTunnel: false,
    };
    return new HubClient(name, observer, token, new EnvHttpProxyAgent(proxies));
  }

  /** Returns a successful response, after waiting if the hub is busy. */
  async get(url: string, headers: Record<string, string> = {}): Promise<Response> {
    const { signal, onNotice } = this.observer;
    const isHub = new URL(url).origin === new URL(hubUrl()).origin;
    const authorization = this.token && isHub ? { authorization: `Bearer ${this.token.value}` } : undefined;
    for (let waits = 0; ; waits++) {
      const response = await fetch(url, {
        headers: { ...headers, ...authorization },
        signal,
        dispatcher: this.dispatcher,
      });
      if (response.ok) return response;
      await response.body?.cancel();
      const { status } = response;
      if (status !== 429 && status !== 408 && status < 500) throw new InputError(this.refusal(response));
      const seconds = secondsAsked(response) ?? 2 ** waits;
      const state = `The hub ${status === 429 ? 'is limiting requests' : 'is failing'} (HTTP ${status})`;
      if (waits >= MOST_WAITS || seconds > LONGEST_WAIT_SECONDS) {
        const login = status === 429 && !this.token ? ', or set HF_TOKEN for a higher limit' : '';
        throw new HubBusyError(
          `${state}. Try again ${seconds > 60 ? `in ${Math.ceil(seconds / 60)} minutes` : 'later'}${login}.`,
        );
      }
      onNotice?.(`${state}. Waiting ${seconds} s.`);
      await setTimeout(1000 * seconds, undefined, { signal });
    }
  }

  private refusal({ status, headers }: Response): string {
    const { repository, revision } = this.name;
    const code = headers.get('x-error-code');
    const logIn = 'set HF_TOKEN or run "hf auth login"';
    const access = this.token
      ? `use a token that has access: the one in ${this.token.origin} does not`
      : logIn;
    const refused = `The hub refused ${repository} (HTTP ${status})`;
    if (status === 407)
      return "The proxy wants a password (HTTP 407). Put user:password@ in the proxy's address.";
    if (code === 'GatedRepo')
      return `${refused}: it is gated. Accept its terms at ${hubUrl()}/${repository}, and ${access}.`;
    if (code === 'RevisionNotFound') return `${repository} has no revision ${revision}. Check the name.`;
    if (status === 401 && this.token && code !== 'RepoNotFound')
      return `${refused}: the token in ${this.token.origin} is wrong or has expired. To replace it, ${logIn}.`;
    if ([401, 403, 404].includes(status))
      return `${refused}. Check the name. If the model is private or gated, ${access}.`;
    return `${refused}: ${headers.get('x-error-message') ?? 'it gave no reason'}.`;
  }

  /** What to throw for a request or a download that failed. */
  explain(error: unknown): unknown {
    if (this.observer.signal?.aborted) return this.observer.signal.reason;
    if (error instanceof InputError || error instanceof HubBusyError) return error;
    let cause = error as NodeJS.ErrnoException;
    while (cause.cause) cause = cause.cause as Error;
    const unreachable = messageOf(error) === 'fetch failed';
    const route = proxyFor(new URL(hubUrl()).protocol.slice(0, -1))
      ? 'the proxy'
      : 'the network, or set HTTPS_PROXY';
    const advice = /CERT|SIGNATURE/.test(String(cause.code))
      ? "If your network inspects traffic, name its certificate's file in NODE_EXTRA_CA_CERTS"
      : `${unreachable ? `Check ${route}. Then run` : 'Run'} it again to go on from where it stopped`;
    return new Error(
      `Could not download ${this.name.repository}: ${cause.message || cause.code}. ${advice}.`,
      { cause: error },
    );
  }
}
