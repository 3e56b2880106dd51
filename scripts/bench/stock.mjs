// Builds unpatched llama.cpp, and drives the program that times it.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { root, run } from '../shell.mjs';
import { vendor } from '../vendor.mjs';

const tree = join(root, '.build/stock');

export function buildStock() {
  const source = join(root, '.build/stock-source');
  vendor(source, { patched: false });
  const settings = ['-DCMAKE_BUILD_TYPE=Release', `-DLLAMA_DIR=${source}`, '--log-level=ERROR'];
  run('cmake', ['-S', 'scripts/bench/stock', '-B', tree, ...settings]);
  run('cmake', ['--build', tree, '--config', 'Release', '--parallel', String(availableParallelism())]);
}

export function startStock(model, { threads, context, sequences, repack, flash }) {
  const args = [model, threads, context, sequences, Number(repack), Number(flash)].map(String);
  const child = spawn(join(tree, 'stock'), args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const closed = once(child, 'close');
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  async function time(command) {
    child.stdin.write(`${command}\n`);
    const { value, done } = await lines.next();
    if (done) throw new Error(`Stock llama.cpp ended during "${command}".`);
    return Number(value);
  }
  return {
    pid: child.pid,
    prompt: (tokens) => time(`prompt ${tokens}`),
    steps: (steps, rows) => time(`steps ${steps} ${rows}`),
    stop: () => (child.stdin.end(), closed),
  };
}
