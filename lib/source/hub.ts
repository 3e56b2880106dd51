import { createHash } from 'node:crypto';
import { constants, existsSync, statSync } from 'node:fs';
import { open, rename, rm } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { InputError } from '../io/check.js';
import { type GgufHeader, readGgufHeader } from '../native/gguf.js';
import { hashFile } from './checksums.js';
import { HubBusyError, HubClient } from './hub-client.js';
import { type HubFile, listFiles, totalSize } from './hub-listing.js';
import type { Observer } from './located.js';
import { type HubName, hubUrl } from './names.js';

/** Tries in a row that may bring no new byte before a download gives up. */
const FRUITLESS_TRIES = 3;
/** Nothing says how long a header is, so ever longer starts of the file are tried. Most of it is the vocabulary. */
const HEADER_SIZES = [2 ** 18, 2 ** 22, 2 ** 24, 2 ** 26];

class ChecksumError extends Error {}

const partialPath = (file: HubFile, folder: string) => join(folder, `${basename(file.path)}.partial`);

const sizeOf = (path: string) => statSync(path, { throwIfNoEntry: false })?.size ?? 0;

/** One repository on the Hugging Face Hub, or on the server that HF_ENDPOINT names. */
export class Repository {
  private constructor(
    private readonly name: HubName,
    private readonly observer: Observer,
    private readonly client: HubClient,
  ) {}

  static async open(name: HubName, observer: Observer): Promise<Repository> {
    return new Repository(name, observer, await HubClient.open(name, observer));
  }

  async files(): Promise<HubFile[]> {
    try {
      return await listFiles(this.client, this.name);
    } catch (error) {
      throw this.client.explain(error);
    }
  }

  /** Fetches enough of a GGUF file to read its header, if it has one. A download into `folder` goes on from there. */
  async header(file: HubFile, folder: string): Promise<GgufHeader | undefined> {
    const partial = partialPath(file, folder);
    for (const size of HEADER_SIZES) {
      await this.withRetries(partial, () => this.fetchUpTo(Math.min(size, file.size), file, partial));
      const header = await readGgufHeader(partial).catch(() => undefined);
      if (header || size >= file.size) return header;
    }
    return undefined;
  }

  /** Fetches files into a folder, going on from whatever an earlier try left there. */
  async download(files: readonly HubFile[], folder: string): Promise<void> {
    const total = totalSize(files);
    let finished = 0;
    for (const file of files) {
      const [target, partial] = [join(folder, basename(file.path)), partialPath(file, folder)];
      const report = (bytes: number) =>
        this.observer.onProgress?.({ stage: 'download', done: finished + bytes, total });
      if (!existsSync(target)) {
        await this.withRetries(partial, () => this.fetchWhole(file, partial, report));
        await rename(partial, target);
      }
      finished += file.size;
    }
  }

  private async withRetries(partial: string, attempt: () => Promise<void>): Promise<void> {
    let furthest = sizeOf(partial);
    for (let fruitless = 1; ; fruitless++) {
      try {
        return await attempt();
      } catch (error) {
        if (error instanceof ChecksumError) await rm(partial);
        if (sizeOf(partial) > furthest) [furthest, fruitless] = [sizeOf(partial), 0];
        const final =
          error instanceof InputError || error instanceof HubBusyError || this.observer.signal?.aborted;
        if (final || fruitless >= FRUITLESS_TRIES) throw this.client.explain(error);
      }
    }
  }

  private async fetchWhole(file: HubFile, partial: string, report: (bytes: number) => void): Promise<void> {
    // Large files are listed with their SHA-256, and small ones with their git blob id.
    const hash = file.lfs ? createHash('sha256') : createHash('sha1').update(`blob ${file.size}\0`);
    let bytes = existsSync(partial) ? await hashFile(partial, hash, this.observer.signal) : 0;
    report(Math.min(bytes, file.size));
    const count = (chunk: Uint8Array) => {
      hash.update(chunk);
      report((bytes += chunk.length));
    };
    await this.fetchUpTo(file.size, file, partial, bytes, count);
    if (hash.digest('hex') !== (file.lfs?.oid ?? file.oid))
      throw new ChecksumError(`${file.path} does not match its checksum`);
  }

  /** Makes `partial` hold the file's first `end` bytes. */
  private async fetchUpTo(
    end: number,
    file: HubFile,
    partial: string,
    start = sizeOf(partial),
    onChunk?: (chunk: Uint8Array) => void,
  ): Promise<void> {
    if (start >= end && existsSync(partial)) return;
    const { repository, revision } = this.name;
    const path = [revision, ...file.path.split('/')].map(encodeURIComponent).join('/');
    const range = start > 0 || end < file.size ? { range: `bytes=${start}-${end - 1}` } : undefined;
    const { status, body } = await this.client.get(`${hubUrl()}/${repository}/resolve/${path}`, range);

    // A server that ignores the range sends the whole file.
    let position = status === 206 ? start : 0;
    // A cut must end the file in order, or what is still on its way to the disk would be thrown away.
    const cuts: unknown[] = [];
    async function* chunks() {
      try {
        for await (const received of (body ?? []) as AsyncIterable<Uint8Array>) {
          const chunk = received.subarray(Math.max(0, start - position), end - position);
          position += received.length;
          onChunk?.(chunk);
          yield chunk;
          if (position >= end) return;
        }
      } catch (error) {
        cuts.push(error);
      }
    }
    // Not appended: a process that slept through the loss of its lock may be writing the same bytes.
    const target = await open(partial, constants.O_WRONLY | constants.O_CREAT);
    await pipeline(chunks(), target.createWriteStream({ start, flush: true }));
    if (cuts.length > 0) throw cuts[0];
    if (position < end) throw new Error(`${file.path} ended early`);
  }
}
