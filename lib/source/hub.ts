import { createHash } from 'node:crypto';
import { constants, createReadStream, existsSync } from 'node:fs';
import { open, rename, rm, stat } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { downloadFile, HUB_URL, HubApiError, type ListFileEntry, listFiles } from '@huggingface/hub';
import { InputError, messageOf } from '../io/check.js';
import type { Watch } from '../io/progress.js';

/** Tries in a row that may bring no new byte before a download gives up. */
const FRUITLESS_TRIES = 3;

class ChecksumError extends Error {}

/** One repository on the Hugging Face Hub, or on the server that HF_ENDPOINT names. */
export class Repository {
  private readonly access;

  constructor(
    readonly name: string,
    private readonly watch: Watch,
  ) {
    this.access = {
      repo: name,
      hubUrl: process.env.HF_ENDPOINT?.replace(/\/+$/, '') || HUB_URL,
      accessToken: process.env.HF_TOKEN?.trim() || undefined,
      fetch: ((url, init) => fetch(url, { ...init, signal: watch.signal })) as typeof fetch,
    };
  }

  async files(): Promise<ListFileEntry[]> {
    const files: ListFileEntry[] = [];
    try {
      for await (const entry of listFiles({ ...this.access, recursive: true })) {
        if (entry.type === 'file') files.push(entry);
      }
    } catch (error) {
      throw this.explain(error);
    }
    return files;
  }

  /** Fetches files into a folder, going on from whatever an earlier try left there. */
  async download(files: readonly ListFileEntry[], folder: string): Promise<void> {
    const total = files.reduce((sum, { size }) => sum + size, 0);
    let finished = 0;
    for (const file of files) {
      const target = join(folder, basename(file.path));
      const report = (bytes: number) =>
        this.watch.onProgress?.({ stage: 'download', done: finished + bytes, total });
      if (!existsSync(target)) await this.fetchWithRetries(file, target, report);
      finished += file.size;
    }
  }

  private async fetchWithRetries(
    file: ListFileEntry,
    target: string,
    report: (bytes: number) => void,
  ): Promise<void> {
    const partial = `${target}.partial`;
    const size = async () => (existsSync(partial) ? (await stat(partial)).size : 0);
    let furthest = await size();
    for (let fruitless = 1; ; fruitless++) {
      try {
        await this.fetchRest(file, partial, report);
        return await rename(partial, target);
      } catch (error) {
        if (error instanceof ChecksumError) await rm(partial);
        if ((await size()) > furthest) [furthest, fruitless] = [await size(), 0];
        if (fruitless >= FRUITLESS_TRIES || this.watch.signal?.aborted) throw this.explain(error);
      }
    }
  }

  private async fetchRest(
    file: ListFileEntry,
    partial: string,
    report: (bytes: number) => void,
  ): Promise<void> {
    // Large files are listed with their SHA-256, and small ones with their git blob id.
    const hash = file.lfs ? createHash('sha256') : createHash('sha1').update(`blob ${file.size}\0`);
    let bytes = 0;
    const count = (chunk: Uint8Array) => {
      hash.update(chunk);
      report(Math.min(file.size, (bytes += chunk.length)));
    };
    if (existsSync(partial)) for await (const chunk of createReadStream(partial)) count(chunk as Buffer);

    if (bytes < file.size || bytes === 0) {
      // The listing gave the size and the checksum. Asking again would need an ETag, which mirrors may drop.
      const url = `${this.access.hubUrl}/${this.name}/resolve/main/${file.path.split('/').map(encodeURIComponent).join('/')}`;
      const downloadInfo = { url, size: file.size, etag: file.oid ?? '' };
      const blob = await downloadFile({ ...this.access, path: file.path, downloadInfo });
      if (!blob) throw new Error(`${file.path} is gone`);
      // A cut must end the file in order, or what is still on its way to the disk would be thrown away.
      const cuts: unknown[] = [];
      async function* chunks(source: AsyncIterable<Uint8Array>) {
        try {
          for await (const chunk of source) {
            count(chunk);
            yield chunk;
          }
        } catch (error) {
          cuts.push(error);
        }
      }
      // Not appended: a process that slept through the loss of its lock may be writing the same bytes.
      const target = await open(partial, constants.O_WRONLY | constants.O_CREAT);
      await pipeline(
        chunks(blob.slice(bytes).stream()),
        target.createWriteStream({ start: bytes, flush: true }),
      );
      if (cuts.length > 0) throw cuts[0];
    }
    if (bytes < file.size) throw new Error(`${file.path} ended early`);
    if (hash.digest('hex') !== (file.lfs?.oid ?? file.oid))
      throw new ChecksumError(`${file.path} does not match its checksum`);
  }

  private explain(error: unknown): unknown {
    if (this.watch.signal?.aborted) return this.watch.signal.reason;
    if (error instanceof HubApiError && [401, 403, 404].includes(error.statusCode)) {
      return new InputError(
        `The hub refused ${this.name} (HTTP ${error.statusCode}). Check the name; for a private or gated model, set HF_TOKEN.`,
      );
    }
    const cause = messageOf((error as Error).cause ?? error);
    return new Error(
      `Could not download ${this.name}: ${cause}. Run it again to go on from where it stopped.`,
      { cause: error },
    );
  }
}
