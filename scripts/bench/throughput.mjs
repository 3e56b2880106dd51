// Tokens per second, as ratios to stock llama.cpp.
import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { npm, root } from '../shell.mjs';
import { readPin } from '../vendor.mjs';
import { LEADING } from './default-gate.mjs';
import { LONG, SHORT } from './race.mjs';
import { startTimer } from './stock.mjs';

/** With the default sampler no shortcut applies, so all seven experts are evaluated. */
const sevenExperts = (ours) => ({
  token: () => ours({ steering: { gate: 'cosine' } }),
  reply: () => ours({ steering: { gate: 'cosine', steer: 'reply' } }),
});

const UNTRUNCATED = { temperature: 1, topK: 0, topP: 1, minP: 0, steering: { gate: 'cosine' } };

async function fourAtOnce(ours, options) {
  const speeds = await Promise.all([1, 2, 3, 4].map((seed) => ours({ seed, ...options })));
  return speeds.reduce((a, b) => a + b);
}

function startRival({ path, threads }) {
  const folder = join(root, '.build/rival');
  const { package: pinned } = readPin();
  const binary = pinned.replace(
    'node-llama-cpp',
    `@node-llama-cpp/${{ darwin: 'mac', win32: 'win' }[process.platform] ?? 'linux'}-${process.arch}`,
  );
  if (!existsSync(join(folder, 'node_modules'))) {
    mkdirSync(folder, { recursive: true });
    npm([
      'install',
      '--prefix',
      folder,
      '--ignore-scripts',
      '--omit=optional',
      '--no-audit',
      '--no-fund',
      pinned,
      binary,
    ]);
  }
  return startTimer(process.execPath, [join(root, 'scripts/bench/rival.mjs'), folder, path, threads]);
}

/** The shortcuts depend on how sure a model is, which only one that knows a language can show. */
function onLeadingQuestions(model) {
  const ask = (maxTokens, options) => async (round) => {
    const { steering, timings } = await model.generate(LEADING[round], {
      maxTokens,
      ignoreEos: true,
      seed: round,
      ...options,
    });
    if (!steering.applied) throw new Error(`"${LEADING[round]}" was not steered.`);
    return timings.tokensPerSecond;
  };
  return {
    greedy: ask(48, { temperature: 0, steering: { gate: 'cosine' } }),
    drawn: ask(48, UNTRUNCATED),
    fourDrawn: (round) => fourAtOnce((options) => ask(48, options)(round), UNTRUNCATED),
  };
}

export async function throughput(race, { real, brief }) {
  await race.tune(brief ? [SHORT] : [SHORT, LONG]);
  const rival = real && startRival(race.model.info);
  await (rival && rival.time('1'));
  const short = await race.decoding(SHORT, (ours) => ({
    ...sevenExperts(ours),
    off: () => ours({ steering: false }),
    four: () => fourAtOnce(ours, { steering: { gate: 'cosine' } }),
    fourOff: () => fourAtOnce(ours, { steering: false }),
    ...(real && { ...onLeadingQuestions(race.model), rival: async () => 20_000 / (await rival.time('20')) }),
  }));
  await (rival && rival.stop());
  const long = brief ? undefined : await race.decoding(LONG, sevenExperts);
  const prompts = await race.prompts();

  const both = (name, speeds, target) =>
    ['token', 'reply'].flatMap((steer) => [
      [`${name}, \`${steer}\` ÷ plain`, speeds?.[steer] / speeds?.plain, target],
      [`${name}, \`${steer}\` ÷ stock batch`, speeds?.[steer] / speeds?.batch, 3],
    ]);
  const ratios = [
    ['Cosine gate, temperature 1 untruncated ÷ plain', short.drawn / short.plain, 0.8],
    ['Cosine gate, greedy ÷ plain', short.greedy / short.plain, 0.8],
    ...both('All seven', short, 0.65),
    ...both('All seven at 4,096 tokens', long, 0.55),
    ['Four requests ÷ one, all seven', short.four / short.token, 2],
    ['Four requests ÷ one, temperature 1 untruncated', short.fourDrawn / short.drawn, 2],
    ['Four requests ÷ one, unsteered', short.fourOff / short.off, 2],
    ["Prompts ÷ stock's best", prompts.ours / prompts.stock, 0.97],
    ['`steering: false` ÷ plain', short.off / short.plain, 1],
    ['`steering: false` ÷ node-llama-cpp', short.off / short.rival, 1],
  ];
  return { short, long, prompts, best: race.best, ratios };
}

/** Against the stock batch at a short context, where that is at its fastest. */
export async function longReplies({ model }, { short }) {
  const rows = [];
  for (const steer of ['token', 'reply']) {
    const { timings } = await model.generate('Go on.', {
      maxTokens: 2000,
      ignoreEos: true,
      seed: 1,
      steering: { gate: 'cosine', steer },
    });
    rows.push([
      `A reply of 2,000 tokens, \`${steer}\` ÷ stock batch`,
      timings.tokensPerSecond / short.batch,
      1,
    ]);
  }
  return rows;
}
