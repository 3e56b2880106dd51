// Compares what a device computes with what the CPU does, on tiny models with all, half and one of the layers offloaded.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { norm, subtract } from '../../dist/method/geometry.js';
import { offloadDevices } from '../../dist/native/backends.js';
import { writeModel } from '../../test/support/tiny-model.js';
import { startWorker } from '../../test/support/worker.js';

export const FAMILIES = ['llama', 'qwen3', 'moe'];
/** Of four blocks and the output layer. */
export const OFFLOADS = [5, 3, 1];
/** GPUs multiply in 16 bits. */
const TOLERANCE = 0.02;

const distance = (a, b) => a.reduce((sum, p, i) => sum + Math.abs(p - b[i]), 0) / 2;
const relativeError = (found, expected) => norm(subtract(found, expected)) / norm(expected);
const replyError = (a, b) => Math.max(distance(a.first, b.first), distance(a.last, b.last));

/** A word on the edge of being read as stance may fall either way, so half of the CPU's readings are enough. */
const mostlyAlike = (found, expected) =>
  2 * expected.filter((reading, i) => reading && reading === found[i]).length >=
  expected.filter(Boolean).length;

/** For each part, how far the device lies from the CPU. */
const ERRORS = {
  experts: (found, expected) => Math.max(...found.map((p, i) => distance(p, expected[i]))),
  activations: relativeError,
  calibration(found, expected) {
    if (!mostlyAlike(found.readings, expected.readings)) return Infinity;
    const validation = Math.abs(found.plainDistance - expected.plainDistance);
    return Math.max(relativeError(found.direction, expected.direction), validation);
  },
  defaultGate(found, expected) {
    const [ours, theirs] = [found, expected].map(({ read }) => read.map(({ report }) => report.neutral));
    if (!mostlyAlike(ours, theirs)) return Infinity;
    const read = found.read.map((each, i) =>
      ours[i] === theirs[i] ? replyError(each, expected.read[i]) : 0,
    );
    return Math.max(replyError(found.given, expected.given), ...read);
  },
};

/** A device that ignored steering would pass unless, on the CPU, it makes more difference than the tolerance. */
function requireContrast(family, { experts, defaultGate }) {
  const gap = Math.min(...experts.slice(1, 7).map((p, i) => distance(p, experts[i])));
  const pull = distance(defaultGate.given.first, defaultGate.unsteered.first);
  const steered = defaultGate.read.filter(({ report }) => report.applied).length;
  console.log(
    `${family} on the CPU: experts lie ${gap.toFixed(2)} apart. The default gate moves an answer by ${pull.toFixed(2)}, and steers ${steered} of ${defaultGate.read.length} questions.`,
  );
  if (!(gap > TOLERANCE && pull > TOLERANCE && steered > 0))
    throw new Error('That is too little for the check to prove anything.');
}

/** Runs observe.mjs. Gives what it saw, or else where it died. */
async function observe(job) {
  const child = fork(new URL('observe.mjs', import.meta.url), [JSON.stringify(job)], {
    serialization: 'advanced',
  });
  let latest = { running: 'loading' };
  child.on('message', (message) => (latest = message));
  const [code, signal] = await once(child, 'close');
  return code === 0
    ? latest
    : { failure: `it ended with ${signal ?? `code ${code}`} during ${latest.running}` };
}

function verdictOn({ seen, failure }, expected, gpuLayers) {
  if (failure) return { passed: false, text: failure };
  if (seen.offloaded !== gpuLayers) return { passed: false, text: `${seen.offloaded} were offloaded` };
  const errors = Object.entries(ERRORS).map(([part, errorOf]) => [part, errorOf(seen[part], expected[part])]);
  return {
    passed: errors.every(([, error]) => error < TOLERANCE),
    text: errors.map(([part, error]) => `${part} ${error.toExponential(1)}`).join(', '),
  };
}

/** Prints a line for each model and offload, and returns whether all passed. */
export async function checkAnswers(backend, families, offloads, scratch) {
  // A back end that is missing is reported once, before any case.
  if (backend !== 'rpc') offloadDevices(backend, console.error);
  const worker = backend === 'rpc' ? await startWorker() : undefined;
  let allPassed = true;
  try {
    for (const family of families) {
      const file = (name) => join(scratch, `${family}-${name}`);
      const path = await writeModel(file('model.gguf'), { family, width: 128, heads: 2, kvHeads: 1 });
      // Each run has a cache of its own, or it would not calibrate.
      const run = (name, gpuLayers, endpoint) =>
        observe({
          path,
          vectorFile: file('vector.gguf'),
          load: { backend: name, gpuLayers, threads: 1, cacheDir: file(`cache-${gpuLayers}`) },
          worker: endpoint,
        });
      const { seen: expected, failure } = await run('cpu', 0);
      if (failure) throw new Error(`${family} on the CPU: ${failure}.`);
      requireContrast(family, expected);
      for (const gpuLayers of offloads) {
        const outcome = await run(worker ? 'cpu' : backend, gpuLayers, worker?.endpoint);
        const { passed, text } = verdictOn(outcome, expected, gpuLayers);
        console.log(`  ${passed ? 'OK    ' : 'FAILED'} ${gpuLayers} of ${OFFLOADS[0]} layers: ${text}`);
        allPassed &&= passed;
      }
    }
  } finally {
    worker?.child.kill();
  }
  return allPassed;
}
