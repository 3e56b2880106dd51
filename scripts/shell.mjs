// Runs the programs that the build needs. Their output goes to stderr, so that stdout carries results alone.
import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

export const manifest = JSON.parse(readFileSync(new URL('../package.json', import.meta.url), 'utf8'));

export const jobs = process.env.CMAKE_BUILD_PARALLEL_LEVEL ?? String(availableParallelism());

export function run(program, args, options = {}) {
  const { error, status } = spawnSync(program, args, { cwd: root, stdio: ['ignore', 2, 2], ...options });
  if (error) throw new Error(`Could not run ${program} (${error.code}). Install it and put it on the PATH.`);
  if (status !== 0) throw new Error(`${program} ${args.join(' ')} failed; its output is above.`);
}

export const node = (args, options) => run(process.execPath, args, options);

// On Windows npm is a batch file, which only a shell can start.
export const npm = (args, options) =>
  process.platform === 'win32'
    ? run(
        'npm',
        args.map((arg) => `"${arg}"`),
        { shell: true, ...options },
      )
    : run('npm', args, options);
