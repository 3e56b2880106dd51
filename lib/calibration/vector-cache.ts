import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { messageOf } from '../io/check.js';
import type { Watch } from '../io/progress.js';
import { bytesOf } from '../native/gguf.js';
import { loadVector, type Vector } from '../vector/vector.js';

/** Part of every cache key. Raise it with any change to the built-in prompts, extraction or calibration. */
export const METHOD_VERSION = 3;

export const plainKey = (layer: number): string => JSON.stringify(['plain', layer]);

/** With no arguments, the key of the model's own calibrated vector. */
export function calibratedKey(given?: Vector, layer?: number): string {
  const content = createHash('sha256').update(
    JSON.stringify([given?.origin.pairs, given?.calibration?.layer]),
  );
  for (const [each, direction] of given?.directions ?? [])
    content.update(String(each)).update(bytesOf(direction));
  return JSON.stringify(['calibrated', layer, content.digest('hex')]);
}

export function cachedVectorPath(cacheDir: string, fingerprint: string, key: string): string {
  const name = createHash('sha256').update(`${METHOD_VERSION} ${fingerprint} ${key}`).digest('hex');
  return join(cacheDir, 'vectors', `${name.slice(0, 32)}.gguf`);
}

/** Keeps one model's vectors, in memory and on disk. */
export class VectorCache {
  private readonly made = new Map<string, Promise<Vector>>();

  constructor(
    private readonly pathOf: (key: string) => Promise<string>,
    /** Throws for a stored vector that can't be used. */
    private readonly check: (vector: Vector) => void,
    private readonly notify: (notice: string) => void,
  ) {}

  /** Callers that want the same vector share one making of it. If its maker gives up, the next takes over. */
  async get(key: string, { signal }: Watch, make: (path: string) => Promise<Vector>): Promise<Vector> {
    for (let shared; (shared = this.made.get(key));) {
      const vector = await untilAborted(
        shared.catch(() => undefined),
        signal,
      );
      if (vector) return vector;
    }
    const own = this.loadOrMake(key, make).catch((error: unknown) => {
      this.made.delete(key);
      throw error;
    });
    this.made.set(key, own);
    return own;
  }

  private async loadOrMake(key: string, make: (path: string) => Promise<Vector>): Promise<Vector> {
    const path = await this.pathOf(key);
    try {
      if (existsSync(path)) {
        const vector = await loadVector(path);
        this.check(vector);
        return vector;
      }
    } catch (error) {
      this.notify(`Making the cached vector again: ${messageOf(error)}`);
    }
    const vector = await make(path);
    try {
      await mkdir(dirname(path), { recursive: true });
      await vector.save(path);
    } catch (error) {
      this.notify(`The vector could not be cached, so it will be made again next time: ${messageOf(error)}`);
    }
    return vector;
  }
}

function untilAborted<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => reject(signal?.reason as Error);
    signal?.addEventListener('abort', abort, { once: true });
    promise.then(resolve, reject).finally(() => signal?.removeEventListener('abort', abort));
  });
}
