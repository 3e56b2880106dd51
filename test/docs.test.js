// The docs' TypeScript samples compile and run, and their links and flags exist.
const {
  copyFileSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} = require('node:fs');
const { dirname, join } = require('node:path');
const { serve } = require('../dist/server/server.js');
const { cleanups, cli, node, reasoningModel, root, scratch } = require('./support/fixtures.js');

const pages = [
  'README.md',
  ...readdirSync(join(root, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];
const matches = (pattern) =>
  pages.flatMap((page) =>
    [...readFileSync(join(root, page), 'utf8').matchAll(pattern)].map(([, found]) => [page, found]),
  );

describe('samples', () => {
  const folder = scratch('docs');
  const samples = matches(/^```ts\n([^]*?)^```/gm).map(([page, code], i) => [page, `sample-${i}`, code]);

  beforeAll(async () => {
    const model = await reasoningModel();
    const server = await serve(model, { port: 0 });
    cleanups.unshift(() => server.close());
    mkdirSync(join(folder, 'node_modules'), { recursive: true });
    symlinkSync(root, join(folder, 'node_modules/molace-cpp'));
    for (const name of ['openai', '@types'])
      symlinkSync(join(root, 'node_modules', name), join(folder, 'node_modules', name));
    copyFileSync(model.info.path, join(folder, 'model.gguf'));
    writeFileSync(join(folder, 'pairs.csv'), 'positive,negative\nYes?,No?\n');
    writeFileSync(join(folder, 'items.csv'), 'claim,answer\nIce floats,true\n');
    for (const [, name, code] of samples)
      writeFileSync(join(folder, `${name}.mts`), code.replace('http://127.0.0.1:8080', server.url));
    const compilerOptions = {
      strict: true,
      target: 'es2023',
      module: 'nodenext',
      lib: ['es2023', 'esnext.disposable'],
      types: ['node'],
      skipLibCheck: true,
    };
    writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
    expect(await node([require.resolve('typescript/bin/tsc'), '-p', folder])).toMatchObject({
      stdout: '',
      code: 0,
    });
  });

  test.each(samples)('%s: %s runs', async (_, name) => {
    expect(await node([`${name}.mjs`], { cwd: folder })).toMatchObject({ stderr: '', code: 0 });
  });
});

test('links lead somewhere', () => {
  expect(
    matches(/\]\((?!https?:|#)([^)#]+)/g).filter(
      ([page, link]) => !existsSync(join(root, dirname(page), link)),
    ),
  ).toEqual([]);
});

test.each(['run', 'pull', 'list', 'extract', 'eval', 'serve', 'worker', 'inspect', 'build'])(
  'every flag of %s is documented',
  async (command) => {
    const documented = matches(/(--[a-z-]+)/g).map(([, flag]) => flag.replace('--no-', '--'));
    const flags = (await cli([command, '--help'])).stdout.match(/(?<=^ {2,6}|, )--[a-z-]+/gm);
    expect(flags.filter((flag) => !documented.includes(flag))).toEqual([]);
  },
);
