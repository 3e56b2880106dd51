// llama.cpp uses the layout of Hugging Face's cache. Its earlier versions kept one flat folder, with a model in
// OWNER_REPO_FILE.gguf and its repository's name in manifest=OWNER=REPO=TAG.json.
import { homedir } from 'node:os';
import { join } from 'node:path';
import { filesIn, type RepositoryCopy } from './files.js';
import { hubCacheCopies } from './huggingface.js';

export function llamaCppFolder(): string {
  const { LLAMA_CACHE, LOCALAPPDATA, XDG_CACHE_HOME } = process.env;
  if (LLAMA_CACHE) return LLAMA_CACHE;
  if (process.platform === 'darwin') return join(homedir(), 'Library/Caches/llama.cpp');
  const caches = process.platform === 'win32' ? LOCALAPPDATA : XDG_CACHE_HOME;
  return join(caches || join(homedir(), '.cache'), 'llama.cpp');
}

/** A file that came with no manifest is recognised only when its repository is the `sought` one. */
export async function llamaCppCopies(sought?: string): Promise<RepositoryCopy[]> {
  const folder = llamaCppFolder();
  const names = await filesIn(folder, 1);
  const known = names.flatMap((name) => /^manifest=([^=]+)=([^=]+)=/.exec(name)?.slice(1).join('/') ?? []);
  const unclaimed = new Set(names);
  // An underscore may also be part of a repository's name, so the longest name claims a file.
  const flat = [...known, ...(sought ? [sought] : [])]
    .sort((a, b) => b.length - a.length)
    .map((repository): RepositoryCopy => {
      const prefix = `${repository.replace('/', '_')}_`.toLowerCase();
      const own = names.filter((name) => name.toLowerCase().startsWith(prefix) && unclaimed.delete(name));
      const files = new Map(own.map((name) => [name.slice(prefix.length), join(folder, name)]));
      return { store: 'llama.cpp', repository, revisions: ['main'], files };
    });
  return [...(await hubCacheCopies(folder, 'llama.cpp')), ...flat];
}
