import { createHash } from 'node:crypto';
import { appendFile, mkdir, readFile, rm } from 'node:fs/promises';
import { dirname } from 'node:path';

const MAGIC = Buffer.from('MLCJ');
/** The magic, a SHA-1 of the key, a SHA-1 of the values, and their size in bytes. */
const HEADER_BYTES = 48;

const sha1 = (data: string | Uint8Array) => createHash('sha1').update(data).digest();

/**
 * Keeps each measurement on disk as it is made, so that an interrupted job goes on where it stopped.
 * It is only a shortcut: a record that is torn, or that can't be written, is measured again.
 */
export class Journal {
  private constructor(
    private readonly path: string | undefined,
    private readonly records: Map<string, Uint8Array>,
  ) {}

  static async open(path?: string): Promise<Journal> {
    const records = new Map<string, Uint8Array>();
    if (path) await mkdir(dirname(path), { recursive: true }).catch(() => undefined);
    const file = (path && (await readFile(path).catch(() => undefined))) || Buffer.alloc(0);
    for (let at = 0; (at = file.indexOf(MAGIC, at)) >= 0 && at + HEADER_BYTES <= file.length;) {
      const values = file.subarray(at + HEADER_BYTES, at + HEADER_BYTES + file.readUInt32LE(at + 44));
      const intact = sha1(values).equals(file.subarray(at + 24, at + 44));
      if (intact) records.set(file.toString('hex', at + 4, at + 24), new Uint8Array(values));
      at += intact ? HEADER_BYTES + values.length : 1;
    }
    return new Journal(path, records);
  }

  async recall(key: unknown, measure: () => Promise<Uint8Array>): Promise<Uint8Array> {
    const id = sha1(JSON.stringify(key));
    const known = this.records.get(id.toString('hex'));
    if (known) return known;
    const values = await measure();
    const size = Buffer.alloc(4);
    size.writeUInt32LE(values.byteLength);
    const record = Buffer.concat([MAGIC, id, sha1(values), size, values]);
    if (this.path) await appendFile(this.path, record).catch(() => undefined);
    return values;
  }

  async discard(): Promise<void> {
    if (this.path) await rm(this.path, { force: true }).catch(() => undefined);
  }
}
