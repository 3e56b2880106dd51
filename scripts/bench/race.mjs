// Races one loaded model against stock llama.cpp. All speeds are tokens per second.
import { setTimeout } from 'node:timers/promises';
import { startStock } from './stock.mjs';

export const [SHORT, LONG] = [64, 4096];
export const CONTEXT = LONG + 256;
const ROUNDS = 3;
/** ggml's threads spin for up to 200 ms after their last work, which would slow whoever is timed next. */
const SETTLING_MS = 400;
const WIDTHS = { plain: 1, four: 4, batch: 7 };
const SETTINGS = [true, false].flatMap((repack) => [true, false].map((flash) => ({ repack, flash })));

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** The speed over all of several equal stretches. */
export const overall = (speeds) => speeds.length / speeds.reduce((time, speed) => time + 1 / speed, 0);

/** Makes each named measurement in turn, so that a change in the machine's speed falls on all alike. Lists them by name. */
async function takeTurns(turns, rounds = ROUNDS) {
  const found = {};
  for (let round = 0; round < rounds; round++) {
    for (const [name, measure] of turns) {
      await setTimeout(SETTLING_MS);
      (found[name] ??= []).push(await measure(round));
    }
  }
  return found;
}

const eachOf = (lists, summary) =>
  Object.fromEntries(Object.entries(lists).map(([name, values]) => [name, summary(values)]));

/** Gives each contender's median. */
export const inTurns = async (contenders, rounds) =>
  eachOf(await takeTurns(Object.entries(contenders), rounds), median);

export async function timed(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

const stepSpeed = async (stock, steps, rows) => (1000 * steps) / (await stock.time(`steps ${steps} ${rows}`));
const promptSpeed = async (stock, tokens) => (1000 * tokens) / (await stock.time(`prompt ${tokens}`));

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
    const stocks = SETTINGS.map((settings) => ({ settings, stock: this.start(settings, 7) }));
    for (const { stock } of stocks) await stock.time('prompt 2');
    for (const depth of depths) {
      // Each has several tries, so that a slow moment of the machine doesn't rule out the best.
      for (const { settings, stock } of Array(ROUNDS).fill(stocks).flat()) {
        await setTimeout(SETTLING_MS);
        if (depth > SHORT) await stock.time(`fill ${depth}`);
        else offer('prompt', await promptSpeed(stock, SHORT), settings);
        offer(`plain ${depth}`, await stepSpeed(stock, 6, 1), settings);
        if (depth > SHORT) continue;
        offer(`four ${depth}`, await stepSpeed(stock, 2, 4), settings);
        offer(`batch ${depth}`, await stepSpeed(stock, 1, 7), settings);
      }
    }
    await Promise.all(stocks.map(({ stock }) => stock.stop()));
    console.error(`Stock's best settings: ${JSON.stringify(this.best)}`);
  }

  /** Races `contenders` against stock's steps of as many sequences as `widths` names. Gives each one's speed. */
  async decoding(depth, widths, contenders, rounds) {
    const stocks = [];
    const theirs = {};
    for (const name of widths) {
      const [rows, best] = [WIDTHS[name], this.best[`${name} ${depth}`]];
      const stock = this.start(best, rows);
      await stock.time(`fill ${depth}`).then(() => stock.time(`steps 1 ${rows}`));
      stocks.push(stock);
      theirs[name] = () => stepSpeed(stock, Math.ceil(best.speed), rows);
    }
    // Stock's turns are short, so it gets one before each of ours.
    const turns = Object.entries(contenders).flatMap((ours, i) => [
      ...Object.entries(theirs).slice(0, i === 0 ? undefined : 1),
      ours,
    ]);
    const speeds = await takeTurns(turns, rounds);
    await Promise.all(stocks.map((stock) => stock.stop()));
    return eachOf(speeds, overall);
  }

  /** A short reply to a meaningless prompt, for a model of random weights. */
  babble(options) {
    return this.model.generate(' the'.repeat(16), {
      raw: true,
      maxTokens: 24,
      ignoreEos: true,
      seed: 1,
      ...options,
    });
  }
}
