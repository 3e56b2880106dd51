// Finds and loads the binary: the one built in this package, or else the one in the platform's package.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import gypBuild from 'node-gyp-build';
import { messageOf } from '../io/check.js';
import type { Addon } from './addon.js';

export const PLATFORM_PACKAGE = `molace-cpp-${process.platform}-${process.arch}`;

let loaded: { addon: Addon; path: string } | undefined;

/** Electron serves JavaScript from an asar archive, but the system's loader needs real files. */
const unpacked = (path: string) => path.replace(/\.asar(?=[\\/])/, '.asar.unpacked');

/** Where an installed package's binaries lie. */
export function packageFolder(name: string): string | undefined {
  try {
    return unpacked(dirname(require.resolve(`${name}/package.json`)));
  } catch {
    return undefined;
  }
}

function remedy(): string {
  if (!existsSync(join(__dirname, 'gguf.js')))
    return 'A bundler has inlined molace-cpp: mark it as external.';
  if (unpacked(__dirname) !== __dirname)
    return `Unpack node_modules/${PLATFORM_PACKAGE} from the asar archive.`;
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  const musl = process.platform === 'linux' && !header.glibcVersionRuntime;
  const runtime = process.platform === 'win32' ? ' It needs the Visual C++ Redistributable.' : '';
  const install = musl
    ? 'The prebuilt binaries need glibc, and this system has musl.'
    : `Install ${PLATFORM_PACKAGE}, if there is one.${runtime}`;
  return `${install} "npx molace-cpp build" compiles one, given git, CMake and a C++ compiler.`;
}

/** Stops all native work and frees every model. A later exit listener may still call `dispose`. */
function halt(binary: Addon): void {
  binary.halt();
  binary.interrupt = () => undefined;
}

function open(): { addon: Addon; path: string } {
  const failures: string[] = [];
  const own = unpacked(join(__dirname, '../..'));
  for (const folder of [
    existsSync(join(own, 'build/Release/molace.node')) && own,
    packageFolder(PLATFORM_PACKAGE),
  ]) {
    if (!folder) continue;
    try {
      const opened = { addon: gypBuild(folder) as Addon, path: gypBuild.path(folder) };
      opened.addon.loadBackends(dirname(opened.path));
      // It goes first, since a listener that throws or calls process.exit keeps the later ones from running.
      process.prependOnceListener('exit', () => halt(opened.addon));
      return opened;
    } catch (error) {
      failures.push(messageOf(error).split('\n')[0]);
    }
  }
  throw new Error(
    `Could not load molace-cpp's binary (${failures.join('; ') || 'none is installed'}). ${remedy()}`,
  );
}

/** The addon, loaded on first use. */
export const addon = (): Addon => (loaded ??= open()).addon;

export const binaryPath = (): string => (loaded ??= open()).path;
