// The build scripts, on a copy whose CMake project and llama.cpp are stand-ins that compile nothing.
const { execFileSync, spawnSync } = require('node:child_process');
const {
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} = require('node:fs');
const { dirname, join } = require('node:path');
const { node, root, scratch } = require('./support/fixtures.js');

const PROJECT = `
cmake_minimum_required(VERSION 3.19)
project(stand-in NONE)
set(MOLACE_OUTPUT \${PROJECT_SOURCE_DIR}/build/Release CACHE PATH "")
if(GGML_CUDA)
  message(FATAL_ERROR "CUDA Toolkit not found")
endif()
set(binaries \${MOLACE_OUTPUT}/molace.node)
if(GGML_VULKAN)
  list(APPEND binaries \${MOLACE_OUTPUT}/libggml-vulkan.so)
endif()
file(WRITE \${CMAKE_BINARY_DIR}/molace-binaries "\${binaries}")
add_custom_target(molace
  COMMAND \${CMAKE_COMMAND} -E make_directory \${MOLACE_OUTPUT}
  COMMAND \${CMAKE_COMMAND} -E touch \${binaries})
`;
const PATCH = '--- /dev/null\n+++ b/patched\n@@ -0,0 +1 @@\n+yes\n';

const [project, source] = [scratch('project'), scratch('llama.cpp')];
const env = { MOLACE_LLAMA_SOURCE: source };
const git = (...args) =>
  execFileSync('git', ['-c', 'user.name=test', '-c', 'user.email=test@example.com', ...args], {
    cwd: source,
  });
const write = (name, content) => writeFileSync(join(source, name), content);
const binaries = () =>
  readdirSync(join(project, 'build/Release')).filter((name) => /\.(node|so)$/.test(name));

beforeAll(() => {
  for (const part of ['package.json', 'binding.gyp', 'scripts'])
    cpSync(join(root, part), join(project, part), { recursive: true });
  symlinkSync(join(root, 'node_modules'), join(project, 'node_modules'), 'junction');
  mkdirSync(join(project, 'vendor'));
  writeFileSync(join(project, 'vendor/llama.cpp.patch'), PATCH);
  writeFileSync(join(project, 'CMakeLists.txt'), PROJECT);
  mkdirSync(source);
  git('init', '--quiet');
  for (const name of ['kept', 'dropped']) write(name, 'first');
  git('add', '.');
  git('commit', '--quiet', '--message=first');
});

describe('MOLACE_LLAMA_SOURCE', () => {
  const copy = scratch('copy');
  const script = "import('./scripts/vendor.mjs').then((it) => it.vendor(process.argv[1], { patched: true }))";
  const vendor = (folder) => node(['-e', script, folder], { cwd: project, env });
  async function vendored() {
    expect(await vendor(copy)).toMatchObject({ code: 0, stderr: '' });
    const names = readdirSync(copy).filter((name) => !name.startsWith('.'));
    return Object.fromEntries(names.map((name) => [name, readFileSync(join(copy, name), 'utf8')]));
  }

  test('is copied again after a commit or an edit, and only then', async () => {
    expect(await vendored()).toEqual({ kept: 'first', dropped: 'first', patched: 'yes\n' });
    writeFileSync(join(copy, 'untouched'), '');
    expect(await vendored()).toHaveProperty('untouched');

    write('kept', 'second');
    git('commit', '--quiet', '--all', '--message=second');
    expect(await vendored()).toEqual({ kept: 'second', dropped: 'first', patched: 'yes\n' });

    write('kept', 'third');
    write('added', 'third');
    rmSync(join(source, 'dropped'));
    expect(await vendored()).toEqual({ kept: 'third', added: 'third', patched: 'yes\n' });
    write('added', 'fourth');
    expect(await vendored()).toMatchObject({ added: 'fourth' });
  });

  test('is never the folder that gets replaced', async () => {
    expect((await vendor(source)).stderr).toMatch(/which the build replaces/);
    expect(existsSync(join(source, 'kept'))).toBe(true);
  });
});

test('a back end stays until cpu removes it, and one that fails leaves a build that works', async () => {
  const build = (...args) => node([join(project, 'scripts/build.mjs'), '--native', ...args], { env });
  expect(await build('--backend', 'cuda')).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/Toolkit not found/),
  });
  for (const args of [['--backend', 'vulkan'], []]) {
    expect(await build(...args)).toMatchObject({ code: 0 });
    expect(binaries()).toEqual(['libggml-vulkan.so', 'molace.node']);
  }
  await build('--backend', 'cpu');
  expect(binaries()).toEqual(['molace.node']);
});

const nodeFolder = dirname(dirname(process.execPath));
const canRunGyp =
  existsSync(join(nodeFolder, 'include/node/common.gypi')) &&
  ['python3', 'make'].every((program) => spawnSync(program, ['--version']).status === 0);

(canRunGyp ? test : test.skip)('node-gyp rebuild builds through CMake', async () => {
  const gyp = [require.resolve('node-gyp/bin/node-gyp.js'), 'rebuild', `--nodedir=${nodeFolder}`];
  expect(await node(gyp, { cwd: project, env })).toMatchObject({ code: 0 });
  expect(binaries()).toEqual(['molace.node']);
});
