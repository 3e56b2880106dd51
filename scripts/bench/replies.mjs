// Tokens per second, as ratios to stock llama.cpp.
import { documentOf, LEADING, proofreading, steered } from './prompts.mjs';
import { LONG, overall, SHORT } from './race.mjs';

const OPENING = 24;

const speedOf = ({ timings }) => timings.tokensPerSecond;

/** The same measurement with no guesses, which is the speed of a reply that never repeats anything. */
const unguessed =
  ({ engine }, measure) =>
  async (round) => {
    const { freeRows } = engine.options;
    engine.options.freeRows = 0;
    return measure(round).finally(() => (engine.options.freeRows = freeRows));
  };

/** All four replies' tokens, over the time from the first of them to the last. */
async function fourAtOnce(model, round) {
  const times = [];
  function until() {
    times.push(performance.now());
    return false;
  }
  const options = { maxTokens: 128, ignoreEos: true, seed: round, until };
  await Promise.all(LEADING.slice(0, 4).map((prompt) => steered(model, prompt, options)));
  return (1000 * (times.length - 4)) / (times.at(-1) - times[3]);
}

export async function shortReplies(race, { allSevenTarget }) {
  const { model } = race;
  const openings = [];
  async function whole(seed) {
    const times = [];
    const until = () => void times.push(performance.now());
    const reply = await steered(model, LEADING[seed], { maxTokens: 128, seed, until });
    const [began, count] = [performance.now() - reply.timings.decodeMs, Math.min(OPENING, times.length)];
    openings[seed] ??= (1000 * count) / (times[count - 1] - began);
    return speedOf(reply);
  }
  const ask = (steering) => async (seed) =>
    speedOf(await model.generate(LEADING[seed], { maxTokens: 64, seed, thinking: false, steering }));
  const copying = async (seed) => speedOf(await steered(model, proofreading(seed), { maxTokens: 64, seed }));
  // With the default sampler no shortcut applies, so under cosine all seven experts are evaluated.
  const ours = {
    whole,
    unguessed: unguessed(model, whole),
    copying,
    off: ask(false),
    seven: ask({ gate: 'cosine' }),
  };
  const speeds = await race.decoding(SHORT, ['plain', 'batch'], ours, LEADING.length);
  const many = await race.decoding(SHORT, ['four'], { ours: (round) => fourAtOnce(model, round) });
  const { plain, batch } = speeds;
  return [
    { name: 'A steered reply of 128 tokens', value: speeds.whole / plain, least: 1.15 },
    { name: 'Its first 24 tokens', value: overall(openings) / plain, least: 1 },
    { name: 'The whole reply, with no guesses', value: speeds.unguessed / plain },
    { name: 'A steered reply that proofreads a text', value: speeds.copying / plain },
    { name: 'An unsteered reply', value: speeds.off / plain, least: 1 },
    {
      name: 'Four steered replies at once, against four plain ones',
      value: many.ours / (4 * many.four),
      least: 1,
    },
    { name: 'All seven experts at every token', value: speeds.seven / plain, least: allSevenTarget },
    { name: 'The same, against a batch of seven', value: speeds.seven / batch, least: 4.2 },
    { name: 'Plain llama.cpp, in tokens per second', value: plain },
  ];
}

/** `opening` is a conversation's first message, which holds its stance. Filler takes it to 4,096 tokens. */
export async function longReplies(race, opening) {
  const { model } = race;
  const filler = await documentOf(model, LONG - 20 - (await model.countTokens(opening, { thinking: false })));
  const chat = [
    { role: 'user', content: opening },
    { role: 'assistant', content: filler },
    { role: 'user', content: 'Sum all of that up in detail.' },
  ];
  await steered(model, chat, { maxTokens: 1 });
  async function whole(seed) {
    const reply = await steered(model, chat, { maxTokens: 128, seed });
    // Stock's turn must not meet the reference catching up.
    await model.engine.scheduler.settled();
    return speedOf(reply);
  }
  const speeds = await race.decoding(LONG, ['plain'], { whole, unguessed: unguessed(model, whole) });
  return [
    { name: 'A steered reply after 4,096 tokens', value: speeds.whole / speeds.plain, least: 1 },
    { name: 'That reply, with no guesses', value: speeds.unguessed / speeds.plain },
  ];
}

/** On random weights a reply never takes a side, so it is steered to its end: the default gate's worst case. */
export async function randomWeights(race) {
  await race.tune([SHORT]);
  const reference = 'Another prompt altogether';
  // Such a model may repeat itself for ever, which would flatter guessing.
  const ask = (steering) => unguessed(race.model, async () => speedOf(await race.babble({ steering })));
  const { trace } = await race.babble({ trace: true, steering: { reference } });
  const { plain, steered, off } = await race.decoding(
    SHORT,
    ['plain'],
    { steered: ask({ reference }), off: ask(false) },
    5,
  );
  const share = trace.filter(({ choices }) => choices.length > 0).length / trace.length;
  return [
    { name: 'Steered at every token', value: steered / plain, least: 0.9 },
    { name: 'Share of tokens at which the experts ran', value: share },
    { name: 'Unsteered', value: off / plain, least: 1 },
    { name: 'Plain llama.cpp, in tokens per second', value: plain },
  ];
}
