// The cache of Hugging Face's tools, which llama.cpp shares: models--OWNER--REPO/snapshots/COMMIT/ holds a
// revision's files, and refs/BRANCH names a commit.
import { homedir } from 'node:os';
import { basename, join } from 'node:path';
import { filesByPath, filesIn, namesIn, readTrimmed, type RepositoryCopy } from './files.js';

const DEEPEST = 4;

/** Hugging Face's tools expand a tilde that the shell has left. */
const pathIn = (variable: string) => process.env[variable]?.replace(/^~(?=$|[\\/])/, homedir);

const home = () =>
  pathIn('HF_HOME') || join(pathIn('XDG_CACHE_HOME') || join(homedir(), '.cache'), 'huggingface');

export const hubCacheFolder = (): string =>
  pathIn('HF_HUB_CACHE') || pathIn('HUGGINGFACE_HUB_CACHE') || join(home(), 'hub');

/** Where `hf auth login` saves its token. */
export const tokenPath = (): string => pathIn('HF_TOKEN_PATH') || join(home(), 'token');

/** The repository that a folder of this cache holds, going by its name. */
export const repositoryIn = (folder: string): string | undefined =>
  /^models--(.+?)--(.+)$/.exec(basename(folder))?.slice(1).join('/');

/** The snapshots in one repository's folder, with that of the main branch first. */
export async function snapshotsIn(folder: string): Promise<Required<Omit<RepositoryCopy, 'store'>>[]> {
  const repository = repositoryIn(folder);
  if (!repository) return [];
  const refs = await filesIn(join(folder, 'refs'), DEEPEST);
  const commits = await Promise.all(refs.map((ref) => readTrimmed(join(folder, 'refs', ref))));
  const snapshots = [];
  for (const commit of await namesIn(join(folder, 'snapshots'))) {
    const names = refs.filter((_, i) => commits[i] === commit);
    const path = join(folder, 'snapshots', commit);
    // A file stays in the snapshot that it was fetched for, after the branch has moved on.
    const revisions = [...(names.length > 0 ? names : ['main']), commit];
    const snapshot = { repository, revisions, folder: path, files: await filesByPath(path, DEEPEST) };
    if (names.includes('main')) snapshots.unshift(snapshot);
    else snapshots.push(snapshot);
  }
  return snapshots;
}

export async function hubCacheCopies(
  root: string,
  store: RepositoryCopy['store'],
): Promise<RepositoryCopy[]> {
  const snapshots = await Promise.all((await namesIn(root)).map((name) => snapshotsIn(join(root, name))));
  return snapshots.flat().map((snapshot) => ({ store, ...snapshot }));
}
