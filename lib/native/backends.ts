// Which devices a model may use. GPU back ends are modules, beside the addon or in a package of their own.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { InputError, messageOf } from '../io/check.js';
import type { Device } from './addon.js';
import { addon, binaryPath, packageFolder, PLATFORM_PACKAGE } from './load.js';

/** ggml's name for each, the best first. */
const GPU_BACKENDS = { cuda: 'CUDA', metal: 'MTL', vulkan: 'Vulkan' };

type GpuBackend = keyof typeof GPU_BACKENDS;
export type Backend = 'auto' | 'cpu' | GpuBackend;

/** What a module needs that no driver brings. */
const RUNTIMES: Partial<Record<GpuBackend, string>> = {
  cuda: ' and that the CUDA runtime and cuBLAS are installed',
};

const devicesOf = (name: string) =>
  addon()
    .machine()
    .devices.filter(({ backend }) => backend.startsWith(name));

export function moduleOf(backend: GpuBackend): string | undefined {
  const file = process.platform === 'win32' ? `ggml-${backend}.dll` : `libggml-${backend}.so`;
  const folders = [dirname(binaryPath()), packageFolder(`${PLATFORM_PACKAGE}-${backend}`)];
  return folders.map((folder) => folder && join(folder, file)).find((path) => path && existsSync(path));
}

/** None if the back end is not installed. Throws the reason if it is, but can't run. */
function start(backend: GpuBackend): Device[] {
  const module = moduleOf(backend);
  if (module && devicesOf(GPU_BACKENDS[backend]).length === 0) addon().loadModule(module);
  const devices = devicesOf(GPU_BACKENDS[backend]);
  const discrete = devices.filter(({ integrated }) => !integrated);
  return discrete.length > 0 ? discrete : devices;
}

function localDevices(backend: Backend, notify: (notice: string) => void): Device[] {
  if (backend === 'cpu') return [];
  for (const each of backend === 'auto' ? (Object.keys(GPU_BACKENDS) as GpuBackend[]) : [backend]) {
    try {
      const devices = start(each);
      if (devices.length > 0) return devices;
    } catch (error) {
      const reason = `The ${each} back end can't be used: ${messageOf(error)}.`;
      if (backend !== 'auto')
        throw new InputError(`${reason} Check its driver${RUNTIMES[each] ?? ''}, or use the cpu back end.`);
      notify(`${reason} Going on without it.`);
    }
  }
  if (backend === 'auto') return [];
  throw new InputError(
    `The ${backend} back end is not installed. Install ${PLATFORM_PACKAGE}-${backend}, if there is one, or run "npx molace-cpp build --backend ${backend}".`,
  );
}

/** The RPC workers that this process has connected to, and the GPUs of `backend`. None means the CPU alone. */
export const offloadDevices = (backend: Backend, notify: (notice: string) => void): Device[] =>
  // A copy holds the free memory as it is now, where the addon's object asks the device each time.
  [...devicesOf('RPC'), ...localDevices(backend, notify)].map((device) => ({ ...device }));
