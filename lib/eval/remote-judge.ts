// A judge behind an OpenAI-compatible API.
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { InputError, messageOf } from '../io/check.js';
import type { Judge } from './judge.js';

const TRIES = 3;
const LONGEST_PAUSE_SECONDS = 60;

export interface RemoteJudge {
  /** The base of an OpenAI-compatible API, such as https://api.example.com/v1. */
  url: string;
  model?: string;
  apiKey?: string;
  /** Seconds to wait for each reply. Default: 300. */
  timeout?: number;
}

export const remoteJudgeSchema = z.strictObject({
  url: z.url({ protocol: /^https?$/, error: 'an http or https URL' }),
  model: z.string().optional(),
  apiKey: z.string().optional(),
  timeout: z.number().positive().max(300).optional(),
});

const completionSchema = z.object({
  choices: z.array(z.object({ message: z.object({ content: z.string().nullish() }) })).min(1),
});
const refusalSchema = z.object({ error: z.object({ message: z.string() }) });

/** Without the query, which may hold a secret. */
export function publicUrl(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname;
}

const isPassing = (status: number) => status === 429 || status >= 500;

function adviceFor(status: number): string {
  if (status === 401 || status === 403)
    return 'Check its key, which the command reads from MOLACE_JUDGE_KEY.';
  return isPassing(status)
    ? 'Try again later.'
    : "Check the model's name, and its URL, which usually ends in /v1.";
}

function parsed(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return undefined;
  }
}

export function remoteJudge({ url, model, apiKey, timeout = 300 }: RemoteJudge, signal?: AbortSignal): Judge {
  const endpoint = new URL(url);
  endpoint.pathname = endpoint.pathname.replace(/\/*$/, '/chat/completions');
  // fetch would refuse both, and quote the secret as it did.
  if (endpoint.username || endpoint.password)
    throw new InputError("The judge's URL holds a user name or password. Give its key apart from the URL.");
  if (apiKey && /[^ -~]/.test(apiKey))
    throw new InputError(
      "The judge's key holds a character that can't be sent, such as a curly quote. Copy it again.",
    );

  const failure = (what: string, advice: string) =>
    new InputError(
      `The judge at ${endpoint.origin} ${what}. ${advice} The answers so far are kept for the next run.`,
    );

  async function post(request: object) {
    const late = AbortSignal.timeout(Math.ceil(1000 * timeout));
    try {
      const response = await fetch(endpoint, {
        method: 'POST',
        headers: { 'content-type': 'application/json', ...(apiKey && { authorization: `Bearer ${apiKey}` }) },
        body: JSON.stringify(request),
        signal: signal ? AbortSignal.any([late, signal]) : late,
      });
      return { response, body: parsed(await response.text()) };
    } catch (error) {
      signal?.throwIfAborted();
      if (late.aborted)
        throw failure(`gave no reply in ${timeout} s`, 'Check that it is not stuck or overloaded.');
      const cause = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
      throw failure(
        `could not be reached (${cause.code ?? messageOf(cause)})`,
        'Check its URL, and that it is running.',
      );
    }
  }

  return {
    id: `${publicUrl(url)} ${model ?? ''}`,
    async ask(prompt, seed) {
      const messages = [{ role: 'user', content: prompt }];
      for (let tries = 1; ; tries++) {
        const { response, body } = await post({
          model,
          messages,
          temperature: seed === undefined ? 0 : 0.8,
          seed,
        });
        const { ok, status, headers } = response;
        if (ok) {
          const completion = completionSchema.safeParse(body);
          if (!completion.success)
            throw failure('sent something other than a chat completion', adviceFor(status));
          return completion.data.choices[0].message.content ?? '';
        }
        if (!isPassing(status) || tries === TRIES) {
          const said = refusalSchema.safeParse(body).data?.error.message ?? '';
          const reason = (apiKey ? said.replaceAll(apiKey, '…') : said).slice(0, 200);
          throw failure(`answered HTTP ${status}${reason && ` (${reason})`}`, adviceFor(status));
        }
        const asked = Number(headers.get('retry-after') ?? NaN);
        await sleep(1000 * Math.min(LONGEST_PAUSE_SECONDS, asked >= 0 ? asked : tries), undefined, {
          signal,
        });
      }
    },
  };
}
