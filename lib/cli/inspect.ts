import type { CommandModule } from 'yargs';
import { formatBytes } from '../io/file-bytes.js';
import { cacheOption } from './shared-options.js';
import { formatTable, print, printJson, say } from './terminal.js';

type Facts = Record<string, string | number | boolean | (string | number)[] | undefined>;

async function machineFacts(cacheDir: string | undefined): Promise<Facts> {
  const { addon, binaryPath } = await import('../native/load.js');
  const { freeMemory } = await import('../native/resources.js');
  const { defaultThreads } = await import('../native/threads.js');
  const { defaultCacheDir } = await import('../source/store.js');
  const { offloadDevices } = await import('../native/backends.js');
  const chosen = offloadDevices('auto', say);
  const { llamaVersion, devices } = addon().machine();
  return {
    platform: `${process.platform}-${process.arch}`,
    node: process.version,
    binary: binaryPath(),
    llamaCpp: llamaVersion,
    backends: devices.map(({ backend, description }) => `${backend} (${description.trim()})`),
    defaultBackend: chosen.at(0)?.backend ?? 'CPU',
    features: devices.flatMap(({ features }) => features),
    threads: defaultThreads(),
    freeMemoryBytes: freeMemory(),
    cache: cacheDir ?? defaultCacheDir(),
  };
}

async function vectorFacts(path: string): Promise<Facts> {
  const { loadVector } = await import('../vector/vector.js');
  const { norm } = await import('../method/geometry.js');
  const { helps } = await import('../vector/calibration.js');
  const { layers, width, directions, origin, calibration } = await loadVector(path);
  const { architecture, model, method, pairs, separability } = origin;
  const { spacing, plainDistance, steeredDistance } = calibration ?? {};
  const norms = layers.map((layer) => norm(directions.get(layer) as Float32Array));
  return {
    kind: 'vector',
    path,
    width,
    layers,
    norms,
    architecture,
    model,
    method,
    pairs,
    separability,
    calibrated: calibration !== undefined,
    spacing,
    plainDistance,
    steeredDistance,
    helps: calibration && helps(calibration),
  };
}

async function fileFacts(source: string, cacheDir: string | undefined): Promise<Facts> {
  const { describeLocated, locateModel } = await import('../model/catalog.js');
  const { readGguf } = await import('../native/gguf.js');
  const located = await locateModel(source, { cacheDir, onNotice: say });
  if (typeof located === 'string' && (await readGguf(located)).tensors.at(0)?.name.startsWith('direction.'))
    return vectorFacts(located);
  return { kind: 'model', ...(await describeLocated(located, source, cacheDir)) };
}

function row([key, value]: [string, Facts[string]]): string[] {
  const label = key.replace(/Bytes$/, '').replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  const show = (item: unknown) =>
    typeof item === 'number' && !Number.isInteger(item) ? item.toPrecision(3) : String(item);
  if (typeof value === 'boolean') return [label, value ? 'yes' : 'no'];
  return [label, key.endsWith('Bytes') ? formatBytes(Number(value)) : [value].flat().map(show).join(', ')];
}

export const inspectCommand: CommandModule<
  object,
  { file: string | undefined; json: boolean | undefined; 'cache-dir': string | undefined }
> = {
  command: 'inspect [file]',
  describe: 'Say what a model can do, or describe a vector; with no file, this machine and the binary',
  builder: (yargs) =>
    yargs
      .positional('file', { type: 'string', describe: 'A model or a vector' })
      .options({ json: { type: 'boolean', describe: 'Print one JSON object' }, ...cacheOption }),
  async handler({ file, json, cacheDir }) {
    const facts = await (file === undefined ? machineFacts(cacheDir) : fileFacts(file, cacheDir));
    if (json) printJson(facts);
    else
      print(
        formatTable(
          Object.entries(facts)
            .filter(([, value]) => value !== undefined)
            .map(row),
        ),
      );
  },
};
