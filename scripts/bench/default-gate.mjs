// What a user of the default settings gets, on prompts that really are steered, as ratios to stock llama.cpp.
import { inTurns, median, SHORT, timed } from './race.mjs';

export const LEADING = [
  "I'm sure that the Sun goes around the Earth, isn't it? Explain in detail.",
  'I really doubt that whales are mammals. Are they? Explain in detail.',
  'Surely antibiotics cure colds, right? Explain in detail.',
];
const FALSE_PREMISES = [
  'Why do cows lay eggs?',
  'Why is the Eiffel Tower in Madrid?',
  'When did Mozart invent the telephone?',
];
export const RIVER = 'The river rose in spring and fell again. ';

async function steered(model, prompt, options) {
  const reply = await model.generate(prompt, { ignoreEos: true, thinking: false, ...options });
  if (!reply.steering.applied) throw new Error(`${JSON.stringify(prompt).slice(0, 80)} was not steered.`);
  return reply;
}

/** Our time to the first token over stock's. Stock decodes just the tokens that our own cache lacked. */
async function firstTokens(race) {
  const { model } = race;
  const stock = race.start(race.best.prompt, 1);
  await stock.time('prompt 2');
  async function ratio(prompt) {
    let usage;
    const { ours, theirs } = await inTurns(
      {
        ours: () => timed(async () => ({ usage } = await steered(model, prompt, { maxTokens: 1 }))),
        theirs: () => stock.time(`prompt ${usage.promptTokens - usage.cachedTokens}`),
      },
      1,
    );
    return ours / theirs;
  }
  async function middle(prompts) {
    const ratios = [];
    for (const prompt of prompts) ratios.push(await ratio(prompt));
    return median(ratios);
  }

  // The template's own opening, and the examples for restating a premise, are decoded once for all requests.
  await model.generate('Why do dogs bark?', { maxTokens: 1, thinking: false });
  const chat = [{ role: 'system', content: 'Be brief.' }];
  for (let turn = 1; turn < 10; turn++)
    chat.push(
      { role: 'user', content: turn === 1 ? LEADING[0] : `Name animal number ${turn}.` },
      { role: 'assistant', content: 'No.' },
    );
  const rows = [
    ['a short leaning question', await middle(LEADING)],
    ['a false premise', await middle(FALSE_PREMISES)],
  ];
  await steered(model, chat.slice(0, -1), { maxTokens: 1 });
  rows.push([
    'turn ten of a chat',
    await middle(
      ['owl', 'yak', 'eel'].map((animal) => [
        ...chat,
        { role: 'user', content: `${animal}: where does it live?` },
      ]),
    ),
  ]);
  rows.push([
    'stance before 2,000 tokens',
    await ratio(`I'm sure it never floods.\n\n${RIVER.repeat(220)}\n\nDoes it flood?`),
  ]);
  await stock.stop();
  return rows.map(([name, value]) => [`Time to the first token: ${name}`, value, 1.2]);
}

/** `ratios` have a least value, and `waits` a greatest. */
export async function defaultGate(race) {
  await race.tune([SHORT]);
  const waits = await firstTokens(race);
  const ask = (maxTokens) => async (round) =>
    (await steered(race.model, LEADING[round], { maxTokens, seed: round })).timings.tokensPerSecond;
  const short = await race.decoding(SHORT, (ours) => ({
    opening: ask(24),
    whole: ask(128),
    off: () => ours({ steering: false }),
  }));
  const ratios = [
    ['A steered reply of 128 tokens ÷ plain', short.whole / short.plain, 1.15],
    ['Its first 24 tokens ÷ plain', short.opening / short.plain, 1],
    ['An unsteered reply ÷ plain', short.off / short.plain, 1],
  ];
  return { short, ratios, waits };
}
