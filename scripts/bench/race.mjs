// Races one loaded model against stock llama.cpp. All speeds are tokens per second.
import { setTimeout } from 'node:timers/promises';
import { startStock } from './stock.mjs';

export const [SHORT, LONG] = [64, 4096];
export const CONTEXT = LONG + 256;
const ROUNDS = 3;
/** ggml's threads spin for up to 200 ms after their last work, which would slow whoever is timed next. */
const SETTLING_MS = 400;
const SETTINGS = [true, false].flatMap((repack) => [true, false].map((flash) => ({ repack, flash })));

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Contenders take turns, so that a change in the machine's speed falls on all alike. Gives each one's median. */
export async function inTurns(contenders, rounds = ROUNDS) {
  const speeds = Object.keys(contenders).map(() => []);
  for (let round = 0; round < rounds; round++) {
    for (const [i, measure] of Object.values(contenders).entries()) {
      await setTimeout(SETTLING_MS);
      speeds[i].push(await measure(round));
    }
  }
  return Object.fromEntries(Object.keys(contenders).map((name, i) => [name, median(speeds[i])]));
}

export async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

export const stepSpeed = async (stock, steps, rows) =>
  (1000 * steps) / (await stock.time(`steps ${steps} ${rows}`));
const promptSpeed = async (stock, tokens) => (1000 * tokens) / (await stock.time(`prompt ${tokens}`));

let texts = 0;

/** Raw text of about this many tokens, that shares no prefix with an earlier one. */
async function textOf(model, tokens) {
  const perWord = (await model.countTokens(' the'.repeat(64), { raw: true })) / 64;
  return `${String.fromCodePoint(0x21 + (texts++ % 90))}${texts}${' the'.repeat(tokens / perWord)}`;
}

export class Race {
  /** `library` is dist/, and `program` is stock's. */
  constructor(model, { library, program, module }) {
    Object.assign(this, { model, library, program, module });
  }

  start(settings, sequences, context = CONTEXT) {
    return startStock(this.program, this.model.info, {
      ...settings,
      sequences,
      context,
      module: this.module,
    });
  }

  /** Stock's best settings differ between plain steps, batches and prompts, and with the context's length. */
  async tune(depths) {
    this.best = {};
    const offer = (name, speed, settings) =>
      speed > (this.best[name]?.speed ?? 0) && (this.best[name] = { ...settings, speed });
    for (const settings of SETTINGS) {
      const stock = this.start(settings, 7);
      await stock.time('prompt 2');
      await setTimeout(SETTLING_MS);
      offer('prompt', await promptSpeed(stock, SHORT), settings);
      for (const depth of depths) {
        if (depth > SHORT) await stock.time(`fill ${depth}`);
        offer(`plain ${depth}`, await stepSpeed(stock, 6, 1), settings);
        if (depth > SHORT) continue;
        offer(`four ${depth}`, await stepSpeed(stock, 2, 4), settings);
        offer(`batch ${depth}`, await stepSpeed(stock, 1, 7), settings);
      }
      await stock.stop();
    }
  }

  /** `contenders` gets a function that times our reply at this depth, with the options that it is given. */
  async decoding(depth, contenders) {
    const [plain, batch] = [
      this.start(this.best[`plain ${depth}`], 1),
      this.start(this.best[`batch ${depth}`], 7),
    ];
    for (const stock of [plain, batch]) await stock.time(`fill ${depth}`).then(() => stock.time('steps 1 1'));
    const steps = Math.max(4, Math.min(32, Math.round(this.best[`plain ${depth}`].speed)));
    const text = await textOf(this.model, depth);
    const ours = async (options) =>
      (await this.model.generate(text, { raw: true, maxTokens: steps, ignoreEos: true, seed: 1, ...options }))
        .timings.tokensPerSecond;
    await ours({ maxTokens: 1 });
    const speeds = await inTurns({
      plain: () => stepSpeed(plain, steps, 1),
      batch: () => stepSpeed(batch, Math.ceil(steps / 4), 7),
      ...contenders(ours),
    });
    await Promise.all([plain.stop(), batch.stop()]);
    return speeds;
  }
}
