// Tokens per second, as ratios to stock llama.cpp.
import { documentOf, LEADING, steered } from './prompts.mjs';
import { inTurns, LONG, SHORT, stepSpeed } from './race.mjs';

const speedOf = ({ timings }) => timings.tokensPerSecond;

/** All four replies' tokens, over the time from the first of them to the last. */
async function fourAtOnce(model, round) {
  const times = [];
  function until() {
    times.push(performance.now());
    return false;
  }
  await Promise.all(LEADING.map((prompt) => steered(model, prompt, { maxTokens: 128, seed: round, until })));
  return (1000 * (times.length - LEADING.length)) / (times.at(-1) - times[LEADING.length - 1]);
}

export async function shortReplies(race, { allSevenTarget }) {
  const { model } = race;
  const ask = (maxTokens) => async (round) =>
    speedOf(await steered(model, LEADING[round], { maxTokens, seed: round }));
  const four = race.start(race.best[`four ${SHORT}`], 4);
  await four.time(`fill ${SHORT}`).then(() => four.time('steps 1 4'));
  const speeds = await race.decoding(SHORT, (ours) => ({
    opening: ask(24),
    whole: ask(128),
    off: () => ours({ steering: false }),
    // With the default sampler no shortcut applies, so all seven experts are evaluated.
    seven: () => ours({ steering: { gate: 'cosine' } }),
    four: (round) => fourAtOnce(model, round),
    fourPlain: async () => 4 * (await stepSpeed(four, 12, 4)),
  }));
  await four.stop();
  const { plain, batch } = speeds;
  return [
    { name: 'A steered reply of 128 tokens', value: speeds.whole / plain, least: 1.15 },
    { name: 'Its first 24 tokens', value: speeds.opening / plain, least: 1 },
    { name: 'An unsteered reply', value: speeds.off / plain, least: 1 },
    {
      name: 'Four steered replies at once, against four plain ones',
      value: speeds.four / speeds.fourPlain,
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
  const stock = race.start(race.best[`plain ${LONG}`], 1);
  await stock.time(`fill ${LONG}`).then(() => stock.time('steps 1 1'));
  const { plain, whole } = await inTurns({
    plain: () => stepSpeed(stock, 12, 1),
    async whole(seed) {
      const reply = await steered(model, chat, { maxTokens: 128, seed });
      // Stock's turn must not meet the reference catching up.
      await model.engine.scheduler.settled();
      return speedOf(reply);
    },
  });
  await stock.stop();
  return [{ name: 'A steered reply after 4,096 tokens', value: whole / plain, least: 1 }];
}

/** On random weights a reply never takes a side, so it is steered to its end: the default gate's worst case. */
export async function randomWeights(race) {
  await race.tune([SHORT]);
  const reference = 'Another prompt altogether';
  const { plain, steered, off } = await race.decoding(SHORT, (ours) => ({
    steered: () => ours({ steering: { reference } }),
    off: () => ours({ steering: false }),
  }));
  const { trace } = await race.model.generate('A prompt', {
    raw: true,
    maxTokens: 16,
    ignoreEos: true,
    trace: true,
    steering: { reference },
  });
  const share = trace.filter(({ choices }) => choices.length > 0).length / trace.length;
  return [
    { name: 'Steered at every token', value: steered / plain, least: 0.9 },
    { name: 'Share of tokens at which the experts ran', value: share },
    { name: 'Unsteered', value: off / plain, least: 1 },
    { name: 'Plain llama.cpp, in tokens per second', value: plain },
  ];
}
