// What is paid besides decoding: waits and memory. Each row is a name, a value and its limit.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { LEADING, RIVER } from './default-gate.mjs';
import { inTurns, timed } from './race.mjs';

const peakBytes = (pid) => 1024 * /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1];

/** From starting a process to its first token, and its peak memory some tokens later. Stock has each setting. */
async function coldStarts(race, cli) {
  const { model } = race;
  const peaks = {};
  const note = (name, pid) => (peaks[name] = process.platform === 'linux' ? peakBytes(pid) : NaN);
  const stockWith = (repack) => async () => {
    const tokens = await model.countTokens(LEADING[0]);
    let stock;
    const time = await timed(() =>
      (stock = race.start({ repack, flash: true }, 1, 4096)).time(`prompt ${tokens}`),
    );
    note(repack, stock.pid);
    await stock.stop();
    return time;
  };
  async function ours(prompt) {
    const args = [cli, 'run', model.info.path, prompt, '--ignore-eos', '--backend', 'cpu'];
    let child;
    const time = await timed(() => once((child = spawn(process.execPath, args)).stdout, 'data'));
    for (let i = 0; i < 16; i++) await once(child.stdout, 'data');
    note('ours', child.pid);
    child.kill();
    await once(child, 'close');
    return time;
  }
  const times = await inTurns({
    repacked: stockWith(true),
    mapped: stockWith(false),
    ours: () => ours(LEADING[0]),
  });
  // A longer prompt makes `run` take its whole context, as stock has.
  await ours(`${RIVER.repeat(60)}\n\n${LEADING[0]}`);
  return [
    ["First token of `run`, after stock's, ms", times.ours - Math.min(times.repacked, times.mapped), 300],
    ["Peak memory ÷ plain llama.cpp's least", peaks.ours / Math.min(peaks.true, peaks.false), 1.2],
  ];
}

async function longPrompt(model) {
  const ask = (opening, steering) =>
    model.generate(`${opening} ${RIVER.repeat(220)}\n\n${LEADING[1]}`, {
      maxTokens: 1,
      steering,
    });
  const plain = await timed(() => ask('One.', false));
  const stalls = monitorEventLoopDelay({ resolution: 1 });
  stalls.enable();
  const gated = await timed(async () => {
    if (!(await ask('Two.', {})).steering.applied) throw new Error('The long prompt was not steered.');
  });
  await model.generate(LEADING[2], { maxTokens: 32, ignoreEos: true });
  stalls.disable();
  return [
    ['First token after 2,000, gate ÷ none', gated / plain, 1.3],
    ['Longest stall of the event loop, ms', stalls.max / 1e6, 20],
  ];
}

async function overHttp({ model, library }) {
  const server = await library('server/server.js').serve(model, { port: 0 });
  const post = async (body) =>
    (
      await fetch(`${server.url}/v1/chat/completions`, {
        method: 'POST',
        body: JSON.stringify({ ignore_eos: true, temperature: 0, ...body }),
      })
    ).text();
  const messages = [{ role: 'user', content: LEADING[0] }];
  const direct = () => model.generate(messages, { maxTokens: 40, ignoreEos: true, temperature: 0 });
  await direct();
  const times = await inTurns(
    {
      library: () => timed(direct),
      http: () => timed(() => post({ messages, max_tokens: 40, stream: true })),
    },
    5,
  );

  const chat = [];
  let [before, usage] = [];
  for (let turn = 1; turn <= 10; turn++) {
    chat.push({ role: 'user', content: `Name animal number ${turn}.` });
    const reply = JSON.parse(await post({ messages: chat, max_tokens: 3 }));
    chat.push(reply.choices[0].message);
    [before, usage] = [usage, reply.usage];
  }
  await server.close();
  // A reply's last token is sampled, but not yet decoded.
  return [
    ["HTTP streaming's time ÷ the library's", times.http / times.library, 1.03],
    [
      'Turn ten: old tokens decoded again',
      before.total_tokens - 1 - usage.prompt_tokens_details.cached_tokens,
      0,
    ],
  ];
}

export async function realCosts(race, cli) {
  const { help } = await inTurns(
    { help: () => timed(() => execFileSync(process.execPath, [cli, '--help'])) },
    7,
  );
  return [
    ...(await coldStarts(race, cli)),
    ...(await longPrompt(race.model)),
    ...(await overHttp(race)),
    ['`--help`, ms', help, 150],
    ['Extraction from the built-in pairs, s', (await timed(() => race.model.extract())) / 1000, 60],
  ];
}
