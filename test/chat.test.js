const { spawn, spawnSync } = require('node:child_process');
const { once } = require('node:events');
const { CLI, cleanups, open, randomVector, saved, tinyModel } = require('./support/fixtures.js');
const { eventually } = require('./support/server.js');

describe('trimming', () => {
  const system = { role: 'system', content: 'Be brief.' };
  const turn = (i) => [
    { role: 'user', content: `question ${i}` },
    { role: 'assistant', content: 'xx' },
  ];
  let model;
  beforeAll(async () => (model = await open(tinyModel(), { contextSize: 512 })));

  test('drops many old turns at a time, and keeps the system prompt', async () => {
    let history = [system];
    const drops = [];
    for (let i = 0; i < 30; i++) {
      const { messages, dropped } = await model.trim([...history, turn(i)[0]]);
      expect([messages[0], messages[1].role, messages.at(-1)]).toEqual([system, 'user', turn(i)[0]]);
      expect(await model.countTokens(messages)).toBeLessThanOrEqual(384);
      if (dropped) drops.push(dropped);
      history = [...messages, turn(i)[1]];
    }
    expect(drops.length).toBeGreaterThan(1);
    expect(Math.min(...drops)).toBeGreaterThanOrEqual(10);
  });

  test('takes a history of any length', async () => {
    const { messages } = await model.trim(
      Array.from({ length: 20_000 }, (_, i) => turn(i))
        .flat()
        .slice(0, -1),
    );
    expect(messages.at(-1).content).toBe('question 19999');
    expect(await model.countTokens(messages)).toBeLessThanOrEqual(192);
  });
});

// util-linux's `script` gives the chat a terminal.
const hasTerminal = /util-linux/.test(spawnSync('script', ['--version']).stdout);
(hasTerminal || process.env.CI ? describe : describe.skip)('on a terminal', () => {
  async function start(...flags) {
    const args = [
      process.execPath,
      CLI,
      'run',
      await tinyModel(),
      '--vector',
      await saved(randomVector()),
      '--gate',
      'cosine',
      '--threads',
      '1',
      '--ignore-eos',
      ...flags,
    ];
    const child = spawn('script', ['-qec', args.map((arg) => `'${arg}'`).join(' '), '/dev/null']);
    cleanups.push(() => child.kill());
    let screen = '';
    child.stdout.setEncoding('utf8').on('data', (text) => (screen += text));
    async function type(keys, awaited) {
      screen = '';
      child.stdin.write(keys);
      await eventually(() => awaited.test(screen));
      return screen;
    }
    await type('', /Ctrl-D ends[^]*> /);
    return { type, exit: once(child, 'exit') };
  }

  test('Ctrl-C stops the reply, not the chat', async () => {
    const { type, exit } = await start('--context', '8192', '--steer', 'reply');
    await type('hello\r', /hello[^]{30}/);
    await type('\x03', /Stopped\.[^]*> /);
    await type('\x03', /Ctrl-D ends the chat/);
    await type('/clear\r', /cleared/);
    await type('\x04', /^/);
    expect(await exit).toEqual([0, null]);
  });

  test('commands switch the comparison, the trace and steering, and a full context says so', async () => {
    const { type, exit } = await start('--context', '200', '--max-tokens', '3', '--system', 'Be brief.');
    const send = (text) => type(`${text}\r`, /reached its limit[^]*> /);
    for (const name of ['compare', 'trace']) await type(`/${name}\r`, new RegExp(`${name} is on`));
    expect(await send('x'.repeat(60))).toMatch(/Plain:[^]*MoLaCE:[^]*Gate: cosine/);
    for (const name of ['compare', 'steering']) await type(`/${name} off\r`, new RegExp(`${name} is off`));
    const second = await send('y'.repeat(60));
    expect(second).toMatch(/oldest 2 messages were dropped/);
    expect(second).not.toMatch(/Plain:|Gate:/);
    await type('/exit\r', /^/);
    expect(await exit).toEqual([0, null]);
  });
});
