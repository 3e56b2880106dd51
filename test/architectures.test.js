// What is said of a model, and refused, before it is loaded or even downloaded.
const { readdirSync, readFileSync } = require('node:fs');
const { join } = require('node:path');
const { inspectModel } = require('..');
const { UNSTEERABLE } = require('../dist/source/architectures.js');
const { cli, root, tinyModel } = require('./support/fixtures.js');
const { downloads, hub, pull, storedModels } = require('./support/hub.js');
const { repository } = require('./support/repository.js');

const vendored = (path) => readFileSync(join(root, 'vendor/llama.cpp', path), 'utf8');
const listed = Object.values(UNSTEERABLE).flat().sort();

test("the architectures that are refused are those that llama.cpp's source rules out", () => {
  const code = (path) =>
    vendored(`src/${path}`)
      .replace(/\/\/.*/g, '')
      .replace(/\s+/g, ' ');
  const [names, model, declarations] = ['llama-arch.cpp', 'llama-model.cpp', 'models/models.h'].map(code);
  const files = readdirSync(join(root, 'vendor/llama.cpp/src/models')).map((file) => code(`models/${file}`));

  /** The source of the graph of a class, which may be borrowed from another. */
  function graphOf(type) {
    const own = files.find((file) => new RegExp(`${type}::graph(<\\w+>)?::graph\\(`).test(file));
    if (own || type === 'llama_model_base') return own ?? '';
    const [, parent, body] = new RegExp(
      `struct ${type} : public (\\w+) (.*?)(?:struct \\w+ : public llama_model_|$)`,
    ).exec(declarations);
    return graphOf(/using graph = (\w+)::graph/.exec(body)?.[1] ?? parent);
  }
  const casesIn = (text, pattern) => pattern.exec(text)[1].match(/LLM_ARCH_\w+/g);
  const noDecoders = [
    ...casesIn(model, /::create_memory\(.*?switch \(arch\) \{(.*?)res = nullptr/),
    ...casesIn(model, /bool llama_model_has_encoder\((.*?)return true/),
    ...casesIn(names, /bool llm_arch_is_diffusion\((.*?)return true/),
  ];
  // A block's output is named l_out, and then goes on to the next block.
  const USUAL = /cb\(cur, "l_out", il\); inpL = cur;|cb\(inpL, "l_out", il\); \}/;
  const SEVERAL_STREAMS = /build_hc_|n_altup/;
  // These are written otherwise, but were read and found to do the same.
  const UNUSUAL = /^(granite.*|minicpm|lfm\w+|hrm_text|kimi-k3|qwen3(vl|vlmoe|tts))$/;
  // These have the graph of a decoder, and another purpose.
  const OTHER_PURPOSES = ['llama-embed'];

  const classes = [...model.matchAll(/((?:case LLM_ARCH_\w+: )+)return new (llama_model_\w+)/g)].flatMap(
    ([, cases, type]) =>
      cases
        .match(/LLM_ARCH_\w+/g)
        .map((id) => ({ id, type, name: new RegExp(`\\{ ${id}, "(.+?)"`).exec(names)[1] })),
  );
  const ruledOut = classes.filter(({ id, type, name }) => {
    const graph = graphOf(type);
    const exposed = UNUSUAL.test(name) ? graph.includes('"l_out"') : USUAL.test(graph);
    return (
      !exposed || SEVERAL_STREAMS.test(graph) || noDecoders.includes(id) || OTHER_PURPOSES.includes(name)
    );
  });
  // A projector is refused as no model at all.
  expect(ruledOut.map(({ name }) => name).sort()).toEqual([...listed, 'clip'].sort());
});

test('the docs list each of them', () => {
  const page = readFileSync(join(root, 'docs/models.md'), 'utf8');
  expect(listed.filter((name) => !page.includes(`\`${name}\``))).toEqual([]);
});

/** A file that claims another architecture, with a header that takes more than the first request. */
async function claiming(architecture, metadata) {
  const own = { [`${architecture}.block_count`]: 4, [`${architecture}.embedding_length`]: 64 };
  const all = {
    'general.architecture': architecture,
    ...own,
    'general.description': 'x'.repeat(3e5),
    ...metadata,
  };
  return Buffer.concat([readFileSync(await tinyModel({ metadata: all })), Buffer.alloc(5e6)]);
}

test.each([
  ['nemotron_h', {}, /nemotron_h model can't be steered: llama.cpp does not expose/],
  ['gemma3n', {}, /gemma3n model can't be steered: .*several streams/],
  ['llama', { 'llama.attention.causal': false }, /does not write text/],
  ['llama9', {}, /llama.cpp does not know its architecture/],
  ['llama', { 'general.type': 'adapter' }, /hf:me\/model\/m.gguf is a LoRA adapter/],
])('a %s file with %j is refused before its weights are fetched', async (architecture, metadata, message) => {
  hub.files = { 'm.gguf': await claiming(architecture, metadata) };
  await expect(pull()).rejects.toThrow(message);
  expect([downloads().map(({ range }) => range), storedModels()]).toEqual([
    ['bytes=0-262143', 'bytes=262144-4194303'],
    [],
  ]);
});

describe('inspecting', () => {
  const template = (name) => vendored(`models/templates/${name}.jinja`);
  const inspect = (source) => inspectModel(source, { cacheDir: hub.cacheDir });

  test.each([
    ['ChatML', {}, { thinks: false, callsTools: false, steerable: true, calibrated: false }],
    ['Qwen3', { template: template('Qwen-Qwen3-0.6B') }, { thinks: true, callsTools: true }],
    [
      'Llama 3.1',
      { template: template('meta-llama-Llama-3.1-8B-Instruct') },
      { thinks: false, callsTools: true },
    ],
    ['no template', { template: null }, { chatTemplate: false, thinks: false, callsTools: false }],
    [
      'a template for tools',
      { metadata: { 'tokenizer.chat_template.tool_use': template('Qwen-Qwen3-0.6B') } },
      { thinks: false, callsTools: true },
    ],
    [
      'a broken template',
      { template: '{% if %}' },
      { steerable: true, templateProblem: expect.stringMatching(/can't be parsed/) },
    ],
    [
      'a template that needs its special tokens',
      {
        template:
          "{% if bos_token + eos_token != '<s><|im_end|>' %}{{ raise_exception('no') }}{% endif %}{{ messages[0].content }}",
      },
      expect.not.objectContaining({ templateProblem: expect.anything() }),
    ],
    [
      'an encoder',
      { family: 'llama-embed' },
      { steerable: false, steeringProblem: expect.stringMatching(/does not write text/) },
    ],
  ])('a model with %s says what it can do', async (_, options, expected) =>
    expect(await inspect(await tinyModel(options))).toMatchObject(expected),
  );

  test('a model on the hub says the same as of its file, from the header alone', async () => {
    const path = await tinyModel({ template: template('Qwen-Qwen3-0.6B') });
    hub.files = { 'm.gguf': readFileSync(path) };
    const { stdout } = await cli(['inspect', 'hf:me/model', '--json']);
    expect(JSON.parse(stdout)).toEqual({ ...(await inspect(path)), kind: 'model', path: undefined });
    expect(downloads().map(({ range }) => range)).toEqual(['bytes=0-262143']);
  });

  test('safetensors on the hub fetches no weights', async () => {
    hub.files = repository();
    const fileBytes = hub.files['model.safetensors'].length;
    expect(await inspect('hf:me/model')).toMatchObject({
      layers: 2,
      chatTemplate: true,
      steerable: true,
      fileBytes,
    });
    expect(downloads().filter(({ url }) => url.endsWith('.safetensors'))).toEqual([]);
  });
});
