// The ways in which people write the name of a model that is not a path.
import { existsSync } from 'node:fs';
import { unescape } from 'node:querystring';
import { InputError } from '../io/check.js';

/** Which of a repository's or a folder's models is meant. With neither field, it is the default one. */
export interface Wanted {
  /** In capitals. */
  quant?: string;
  /** A GGUF file, or a folder that holds one. */
  path?: string;
}

export interface HubName extends Wanted {
  repository: string;
  revision: string;
}

const HUB_SCHEME = /^(?:hf|huggingface):(?:\/\/)?(?:models\/(?=[^/]+\/))?/i;
const HUB_SITE = /^(?:https?:\/\/)?(?:www\.)?(?:huggingface\.co|hf\.co)\//i;
const OLLAMA =
  /^(?:ollama:(?:\/\/)?|(?=(?:https?:\/\/)?(?:ollama\.com|registry\.ollama\.ai)\/))(?:https?:\/\/)?/i;
const QUANT = /^(?:ud-)?(?:[it]?q\d_\w+|(?:b?f|fp)(?:16|32)|mxfp4)$/i;

export const isGgufName = (path: string): boolean => /\.gguf$/i.test(path);

export const hubUrl = (): string => process.env.HF_ENDPOINT?.replace(/\/+$/, '') || 'https://huggingface.co';

/** What follows the colon in a name. Ollama calls the default `latest`. */
export function wantedBy(tag: string | undefined): Wanted {
  if (!tag || tag.toLowerCase() === 'latest') return {};
  return isGgufName(tag) ? { path: tag } : { quant: tag.toUpperCase() };
}

/** Reads `owner/repo[@revision][/path][:tag]`. */
function readName(text: string): HubName | undefined {
  const match = /^(\w[\w.-]*\/\w[\w.-]*)(?:@([^/:]+))?(?:\/([^:]*))?(?::([\w.-]+|.+\.gguf))?$/i.exec(text);
  if (!match) return undefined;
  const [repository, at, path, tag] = [match[1], match.at(2), match.at(3)?.replace(/\/+$/, ''), match.at(4)];
  // LM Studio writes a quant where the hub writes a revision.
  const [revision, quant] = at && QUANT.test(at) ? [undefined, at] : [at, undefined];
  return {
    repository,
    revision: revision?.replace(/%2F/gi, '/') ?? 'main',
    ...(path && { path }),
    ...wantedBy(tag ?? quant),
  };
}

/** Reads the address of any page of a repository, less the site. */
function readAddress(address: string): HubName | undefined {
  const { pathname, searchParams } = new URL(address, 'https://hub/');
  const [, owner, repo, page, revision, ...rest] = pathname.split('/');
  if (['datasets', 'spaces', 'collections', 'papers', 'docs', 'blog'].includes(owner)) return undefined;
  const name = readName(`${owner}/${repo ?? ''}`);
  if (!name) return undefined;
  if (isGgufName(pathname) && page && !/^(blob|resolve|raw)$/.test(page))
    return readName(unescape(pathname.slice(1)));
  const hasFiles = /^(blob|resolve|raw|tree)$/.test(page) && revision;
  const path = searchParams.get('show_file_info') ?? unescape(rest.join('/')).replace(/\/+$/, '');
  return {
    ...name,
    ...(hasFiles && { revision: unescape(revision) }),
    ...((isGgufName(path) || (page === 'tree' && path)) && { path }),
  };
}

/** The name on the hub, if `source` says that it is one. */
export function hubName(source: string): HubName | undefined {
  const text = source.replace(HUB_SCHEME, '');
  const site = text.startsWith(`${hubUrl()}/`) ? `${hubUrl()}/` : HUB_SITE.exec(text)?.[0];
  if (!site && text === source) return undefined;
  const name = site ? readAddress(`/${text.slice(site.length).replace(/^[/\\]+/, '')}`) : readName(text);
  if (name) return name;
  throw new InputError(
    `Expected hf:owner/repo, hf:owner/repo:quant or the address of a model on the hub, but got ${source}.`,
  );
}

export const isRepositoryName = (text: string): boolean => readName(text)?.repository === text;

/** A name such as `owner/repo:Q8_0`, unless it is more likely a mistyped path. */
export function bareHubName(source: string): HubName | undefined {
  const name = readName(source);
  return name && !isGgufName(name.repository) && !existsSync(source.split('/')[0]) ? name : undefined;
}

/** The name in Ollama, if `source` says that it is one. */
export const ollamaName = (source: string): string | undefined =>
  OLLAMA.test(source) ? source.replace(OLLAMA, '').replace(/\/+$/, '') : undefined;

/** What follows the repository in the shortest way to write a name. */
export function nameSuffix({ revision, path, quant }: HubName): string {
  const at = revision === 'main' ? '' : `@${revision.replaceAll('/', '%2F')}`;
  return `${at}${path ? `/${path}` : ''}${quant ? `:${quant}` : ''}`;
}
