// Builds unpatched llama.cpp, and drives the program that times it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { jobs, root, run } from '../shell.mjs';
import { vendor } from '../vendor.mjs';

/** Returns the program. Without the host's instruction set, llama.cpp builds for AVX2. */
export function buildStock({ avx2 = false } = {}) {
  const [source, tree] = ['stock-source', avx2 ? 'stock-avx2' : 'stock'].map((name) =>
    join(root, '.build', name),
  );
  vendor(source, { patched: false });
  const settings = [
    '-DCMAKE_BUILD_TYPE=Release',
    `-DLLAMA_DIR=${source}`,
    `-DGGML_NATIVE=${avx2 ? 'OFF' : 'ON'}`,
    '--log-level=ERROR',
  ];
  run('cmake', ['-S', 'scripts/bench/stock', '-B', tree, ...settings]);
  run('cmake', ['--build', tree, '--config', 'Release', '--parallel', jobs]);
  return join(tree, 'stock');
}

/** A process that answers each line with a number of milliseconds. */
export function startTimer(program, args) {
  const child = spawn(program, args.map(String), { stdio: ['pipe', 'pipe', 'inherit'] });
  const closed = once(child, 'close');
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function time(command) {
    child.stdin.write(`${command}\n`);
    const { value, done } = await lines.next();
    if (done) throw new Error(`${program} ended during "${command}".`);
    return Number(value);
  }
  function stop() {
    child.stdin.end();
    return closed;
  }
  return { pid: child.pid, time, stop };
}

export function startStock(
  program,
  { path, threads, gpuLayers },
  { context, sequences, repack, flash, module = [] },
) {
  return startTimer(
    program,
    [path, threads, context, sequences, Number(repack), Number(flash), gpuLayers, module].flat(),
  );
}
