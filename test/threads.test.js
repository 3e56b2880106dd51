// The default number of threads, on trees like those that Linux shows for real CPUs.
const { mkdirSync, writeFileSync } = require('node:fs');
const { dirname, join } = require('node:path');
const { cpuQuota, performanceCores } = require('../dist/native/threads.js');
const { scratch } = require('./support/fixtures.js');

function tree(files) {
  const root = scratch('root');
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), `${content}\n`);
  }
  return root;
}

/** `siblings` gives the CPUs that share a CPU's core. Linux also allows CPUs that are not plugged in. */
function machine({ cpus, siblings = String, intel, capacity, allowed = '0-255' }) {
  const files = { 'proc/self/status': `Cpus_allowed:\tff\nCpus_allowed_list:\t${allowed}\nMems_allowed:\t1` };
  if (intel) files['sys/devices/cpu_core/cpus'] = intel;
  for (let cpu = 0; cpu < cpus; cpu++) {
    files[`sys/devices/system/cpu/cpu${cpu}/topology/thread_siblings_list`] = siblings(cpu);
    if (capacity) files[`sys/devices/system/cpu/cpu${cpu}/cpu_capacity`] = capacity(cpu);
  }
  return tree(files);
}

const ALDER_LAKE = { cpus: 24, intel: '0-15', siblings: (n) => (n < 16 ? `${n & ~1}-${n | 1}` : n) };
const RYZEN = { cpus: 16, siblings: (n) => `${n % 8},${(n % 8) + 8}` };

test.each([
  ['Arrow Lake, whose cores have one thread', { cpus: 24, intel: '0-7' }, 8],
  ['Arrow Lake, with its kinds interleaved', { cpus: 20, intel: '0-1,6-9,18-19' }, 8],
  ['Lunar Lake', { cpus: 8, intel: '0-3', capacity: (n) => (n < 4 ? 1024 : 676) }, 4],
  ['Alder Lake, whose performance cores have two', ALDER_LAKE, 8],
  ['Alder Lake, kept to two of those and some others', { ...ALDER_LAKE, allowed: '0-3,16-23' }, 2],
  ['Alder Lake, kept to efficiency cores', { ...ALDER_LAKE, allowed: '16-19' }, 4],
  ['Ryzen', RYZEN, 8],
  ['Ryzen, kept to both threads of two cores', { ...RYZEN, allowed: '0-1,8-9' }, 2],
  ['an ARM with big and little cores', { cpus: 8, capacity: (n) => (n < 4 ? 414 : 1024) }, 4],
  ['an ARM with two kinds of big core', { cpus: 20, capacity: (n) => (n % 2 ? 718 : 1024) }, 20],
  ['a sandbox that describes no CPU', { cpus: 0 }, undefined],
])('performance cores of %s', (_, description, cores) => {
  expect(performanceCores(machine(description))).toBe(cores);
});

test("a parent's quota binds a service that has a larger one", () => {
  const root = tree({
    membership: '0::/work.slice/model.service',
    'work.slice/cpu.max': '300000 100000',
    'work.slice/model.service/cpu.max': '800000 100000',
  });
  expect(cpuQuota(root, join(root, 'membership'))).toBe(3);
});
