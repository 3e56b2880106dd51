// The files of a repository, as the hub lists them.
import { z } from 'zod';
import type { HubClient } from './hub-client.js';
import { type HubName, hubUrl } from './names.js';

const entrySchema = z.object({
  type: z.string(),
  path: z.string(),
  size: z.number().default(0),
  /** Git's id for the file. */
  oid: z.string().optional(),
  /** Set for a large file, whose `oid` here is its SHA-256. */
  lfs: z.object({ oid: z.string() }).nullish(),
});

export type HubFile = z.output<typeof entrySchema>;

export const totalSize = (files: readonly HubFile[]): number =>
  files.reduce((sum, { size }) => sum + size, 0);

export async function listFiles(client: HubClient, { repository, revision }: HubName): Promise<HubFile[]> {
  const files: HubFile[] = [];
  let url: string | undefined =
    `${hubUrl()}/api/models/${repository}/tree/${encodeURIComponent(revision)}?recursive=true&expand=false`;
  while (url) {
    const response = await client.get(url);
    const page = z.array(entrySchema).safeParse(await response.json());
    if (!page.success) throw new Error(`${hubUrl()} did not answer with a list of files`);
    files.push(...page.data.filter(({ type }) => type === 'file'));
    url = /<(https?:[^>]+)>;\s*rel="next"/.exec(response.headers.get('link') ?? '')?.[1];
  }
  return files;
}
