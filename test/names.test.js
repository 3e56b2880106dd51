// Which file a name means.
const { readFileSync } = require('node:fs');
const { join } = require('node:path');
const { locate } = require('../dist/source/pull.js');
const { root, scratch } = require('./support/fixtures.js');
const { downloads, hub, pull } = require('./support/hub.js');

/** Each file holds its own path. */
const filesNamed = (paths) => Object.fromEntries(paths.map((path) => [path, Buffer.from(path)]));
const pulled = async (name) => readFileSync(await pull(name, { cacheDir: scratch('cache') }), 'utf8');

describe("the listings of llama.cpp's own test", () => {
  const source = readFileSync(join(root, 'vendor/llama.cpp/tests/test-model-resolution.cpp'), 'utf8').replace(
    /^\s*\/\/.*/gm,
    '',
  );
  /** The value of a C++ constant that is made of braces, literals and other such constants. */
  function constant(name) {
    const [, braces] = new RegExp(`^static const \\S+ ${name}(?:\\[\\])? = (\\{[^]*?^\\});`, 'm').exec(
      source,
    );
    const json = braces.replace(/"[^"]*"|,\s*\}|[{}]|\b[a-z]\w*/g, (token) => {
      if (/^("|true$|false$)/.test(token)) return token;
      if (/^\w/.test(token)) return JSON.stringify(constant(token));
      return token === '{' ? '[' : ']';
    });
    return JSON.parse(json);
  }

  test.each(
    constant('plan_cases').map(([title, files, name, file, , , , expected]) => [
      title,
      files,
      name,
      file,
      expected,
    ]),
  )('%s', async (_, files, name, file, expected) => {
    Object.assign(hub, { repository: 'test/repo', files: filesNamed(files) });
    const result = await pulled(file ? `hf:${name}/${file}` : `hf:${name}`).catch(({ message }) => message);
    expect(result).toEqual(expected[0] ?? expect.stringMatching(/Name one of/));
    expect(downloads().map(({ url }) => url.split('/main/')[1])).toEqual(expected);
  });

  test('that were taken from real repositories give the same files', async () => {
    const digits = (number) => String(number).padStart(5, '0');
    const parts = (stem, count) =>
      Array.from({ length: count }, (_, i) => `${stem}-${digits(i + 1)}-of-${digits(count)}.gguf`);
    const [found, expected] = [{}, {}];
    for (const [repository, entries, plans] of constant('real_repos')) {
      // The thousands of a total size tell which model was chosen, and the rest how many of its parts.
      const files = entries.flatMap(([name, count], model) =>
        (count ? parts(name, count) : [name]).map((path, part) => ({
          type: 'file',
          path,
          size: part ? 1 : 1000 * model + 1,
        })),
      );
      hub.intercept = (_, response) => response.end(JSON.stringify(files));
      for (const [tag, first, count] of plans) {
        const name = `hf:${repository}${tag && `:${tag}`}`;
        expected[name] = first ? files.find(({ path }) => path === first).size + count - 1 : 'refused';
        found[name] = await locate(name, { cacheDir: hub.cacheDir }).then(
          ({ bytes }) => bytes,
          ({ message }) => (/has no/.test(message) ? 'refused' : message),
        );
      }
    }
    expect(Object.keys(expected).length).toBeGreaterThan(100);
    expect(found).toEqual(expected);
  });
});

describe('a name', () => {
  const paths = [
    'eagle3-m-Q4_K_M.gguf',
    'm-BF16.gguf',
    'm-F16.gguf',
    'm-Q4_K_M.gguf',
    'm-UD-Q4_K_XL.gguf',
    'm-fp32.gguf',
    'm_q5_0.gguf',
    'a/m-Q6_K.gguf',
    'b c/m-Q6_K.gguf',
    'Q8_0/m-Q8_0-00001-of-00002.gguf',
    'Q8_0/m-Q8_0-00002-of-00002.gguf',
  ];
  beforeEach(() => {
    hub.files = filesNamed(paths);
  });

  test.each([
    ['me/model', 'm-Q4_K_M.gguf'],
    [' hf:me/model\n', 'm-Q4_K_M.gguf'],
    ['hf.co/me/model:latest', 'm-Q4_K_M.gguf'],
    ['https://huggingface.co/me/model/', 'm-Q4_K_M.gguf'],
    ['https://huggingface.co/me/model/tree/main', 'm-Q4_K_M.gguf'],
    ['https://huggingface.co/me/model/discussions/3#top', 'm-Q4_K_M.gguf'],
    ['https://huggingface.co/me/model/blob/main/README.md', 'm-Q4_K_M.gguf'],
    ['hf:me/model:UD-Q4_K_XL', 'm-UD-Q4_K_XL.gguf'],
    ['me/model:q4_k_xl', 'm-UD-Q4_K_XL.gguf'],
    ['hf:me/model:fp16', 'm-F16.gguf'],
    ['hf:me/model:F32', 'm-fp32.gguf'],
    ['hf:me/model:Q5_0', 'm_q5_0.gguf'],
    ['me/model@bf16', 'm-BF16.gguf'],
    ['hf.co/me/model:BF16', 'm-BF16.gguf'],
    ['hf.co/me/model:m-BF16.gguf', 'm-BF16.gguf'],
    ['hf.co/me/model/m-BF16.gguf', 'm-BF16.gguf'],
    ['hf:me/model/m-BF16.gguf', 'm-BF16.gguf'],
    ['hf://me/model/a/m-Q6_K.gguf', 'a/m-Q6_K.gguf'],
    ['huggingface://me/model@main/m-F16.gguf', 'm-F16.gguf'],
    ['https://huggingface.co/me/model?show_file_info=m-F16.gguf', 'm-F16.gguf'],
    ['https://huggingface.co/me/model/blob/main/m-F16.gguf', 'm-F16.gguf'],
    ['https://huggingface.co/me/model/resolve/main/b%20c/m-Q6_K.gguf?download=true', 'b c/m-Q6_K.gguf'],
    ['https://huggingface.co/me/model/tree/main/Q8_0', paths.at(-2)],
    [`hf:me/model/${paths.at(-1)}`, paths.at(-2)],
  ])('%j is %s', async (name, path) => expect(await pulled(name)).toBe(path));

  test("may be an address on a mirror, and may name a revision, which is cached apart from main's", async () => {
    const main = await pull(`${hub.url}/me/model/resolve/main/m-F16.gguf`);
    Object.assign(hub, { revision: 'refs/pr/1', files: { 'm-F16.gguf': Buffer.from('proposed') } });
    const proposed = await pull('https://huggingface.co/me/model/blob/refs%2Fpr%2F1/m-F16.gguf');
    expect([main, proposed].map((path) => readFileSync(path, 'utf8'))).toEqual(['m-F16.gguf', 'proposed']);
    expect(await pull('hf:me/model@refs%2Fpr%2F1/m-F16.gguf')).toBe(proposed);
  });

  test('that an error offers works, and each model has one', async () => {
    const { message } = await pull('hf:me/model:Q2_K').catch((error) => error);
    const offered = /Name one of: (.*)\.$/.exec(message)[1].split(', ');
    expect(await Promise.all(offered.map((tag) => pulled(`hf:me/model:${tag}`)))).toEqual(paths.slice(1, -1));
  });

  test('of a split model with a part missing downloads nothing', async () => {
    delete hub.files[paths.at(-1)];
    await expect(pull('hf:me/model:Q8_0')).rejects.toThrow(`lacks ${paths.at(-1)}`);
    expect(downloads()).toEqual([]);
  });

  test.each([
    ['models/mine.gguf', /does not exist/],
    ['test/mine', /does not exist/],
    ['C:\\models\\mine.gguf', /does not exist/],
    ['hf:me', /Expected hf:owner\/repo/],
    ['https://huggingface.co/datasets/me/model', /the address of a model/],
    ['https://example.com/m.gguf', /not on the Hugging Face Hub/],
  ])('%s is refused without a request', async (name, message) => {
    await expect(pull(name)).rejects.toThrow(message);
    expect(hub.requests).toEqual([]);
  });
});
