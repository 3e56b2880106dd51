// What the command line and the server add to the library.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { documentOf, LEADING } from './prompts.mjs';
import { inTurns, LONG, timed } from './race.mjs';

const TOKENS = 32;

const peakBytes = (pid) =>
  process.platform === 'linux'
    ? 1024 * /VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]
    : NaN;

/** From starting `run` to its first output, and its peak memory a little later. */
async function coldRun({ model }, cli, prompt) {
  const args = [cli, 'run', model.info.path, prompt, '--ignore-eos', '--no-thinking', '--backend', 'cpu'];
  let child;
  const time = await timed(() => {
    child = spawn(process.execPath, args, { stdio: ['ignore', 'pipe', 'ignore'] });
    return once(child.stdout, 'data');
  });
  await new Promise((resolve) => setTimeout(resolve, 1000));
  const peak = peakBytes(child.pid);
  child.kill('SIGKILL');
  await once(child, 'close');
  return { time, peak };
}

async function coldStock(race, repack, tokens) {
  let stock;
  const time = await timed(() =>
    (stock = race.start({ repack, flash: true }, 1, LONG)).time(`prompt ${tokens}`),
  );
  const peak = peakBytes(stock.pid);
  await stock.stop();
  return { time, peak };
}

/** Stock has whichever setting suits it. The longer prompt makes `run` take its whole context, as stock has. */
async function coldStarts(race, cli, [short, long]) {
  const rows = [];
  let peak;
  for (const [size, prompt] of Object.entries({ short, long })) {
    const tokens = await race.model.countTokens(prompt, { thinking: false });
    const ours = await coldRun(race, cli, prompt);
    const theirs = [await coldStock(race, true, tokens), await coldStock(race, false, tokens)];
    const least = (figure) => Math.min(...theirs.map((each) => each[figure]));
    rows.push({
      name: `From starting \`run\` to its first token, ${size} prompt`,
      value: ours.time / least('time'),
    });
    peak = ours.peak / least('peak');
  }
  return [...rows, { name: 'Peak memory', value: peak, most: 1.25 }];
}

/** Both sides find the prompt cached, so that what HTTP adds is at its largest share. */
async function overHttp({ model, library }, [short, long]) {
  const server = await library('server/server.js').serve(model, { port: 0 });
  let stall = 0;
  const rows = [];
  for (const [size, content] of Object.entries({ short, long })) {
    const messages = [{ role: 'user', content }];
    const direct = () => model.generate(messages, { maxTokens: TOKENS, ignoreEos: true, temperature: 0 });
    const body = JSON.stringify({
      messages,
      max_tokens: TOKENS,
      ignore_eos: true,
      temperature: 0,
      stream: true,
    });
    const post = async () => {
      const response = await fetch(`${server.url}/v1/chat/completions`, { method: 'POST', body });
      const text = await response.text();
      if (!response.ok) throw new Error(text);
    };
    const stalls = monitorEventLoopDelay({ resolution: 1 });
    stalls.enable();
    await direct();
    stalls.disable();
    stall = Math.max(stall, stalls.max / 1e6);
    const times = await inTurns({ library: () => timed(direct), http: () => timed(post) });
    rows.push({
      name: `Time over HTTP against the library's, ${size} prompt`,
      value: times.http / times.library,
      most: 1.03,
    });
  }
  await server.close();
  return [...rows, { name: 'Longest stall of the event loop, in ms', value: stall }];
}

export async function interfaces(race, cli) {
  const prompts = [LEADING[3], `${await documentOf(race.model, 560)}${LEADING[3]}`];
  return [...(await coldStarts(race, cli, prompts)), ...(await overHttp(race, prompts))];
}
