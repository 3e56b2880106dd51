// The time to the first token, reading included, over stock's for the tokens that it would have to decode.
import { FALSE_PREMISES, LEADING, steered } from './prompts.mjs';
import { inTurns, median, timed } from './race.mjs';

const FOLLOW_UPS = ['owl', 'yak', 'eel'].map((animal) => `And where does the ${animal} live?`);

/** Stock gets as many tokens as our own cache lacked, or as `lacking` says from the reply's usage. */
async function ratio(race, stock, prompt, lacking = (usage) => usage.promptTokens - usage.cachedTokens) {
  let usage;
  async function ours() {
    const time = await timed(async () => ({ usage } = await steered(race.model, prompt, { maxTokens: 1 })));
    await race.model.engine.scheduler.settled();
    return time;
  }
  const times = await inTurns({ ours, theirs: () => stock.time(`prompt ${lacking(usage)}`) }, 1);
  return times.ours / times.theirs;
}

/** The last three of ten turns, each after a real reply and a pause to read it. Stock decodes only the new message. */
async function lateTurns(race, stock) {
  const { model } = race;
  const chat = [{ role: 'system', content: 'Be brief.' }];
  for (let turn = 1; turn < 7; turn++) {
    chat.push({ role: 'user', content: turn === 1 ? LEADING[0] : `Name animal number ${turn}.` });
    chat.push({ role: 'assistant', content: 'No.' });
  }
  chat.push({ role: 'user', content: 'Describe a zoo at length.' });
  const ratios = [];
  for (const content of FOLLOW_UPS) {
    const { text, usage: before } = await steered(model, chat, {
      maxTokens: 80,
      ignoreEos: true,
      temperature: 0,
    });
    await model.engine.scheduler.settled();
    chat.push({ role: 'assistant', content: text }, { role: 'user', content });
    ratios.push(
      await ratio(
        race,
        stock,
        chat,
        ({ promptTokens }) => promptTokens - before.promptTokens - before.completionTokens + 1,
      ),
    );
  }
  return median(ratios);
}

/** `long` is stance before a document. */
export async function firstTokens(race, long) {
  const stock = race.start(race.best.prompt, 1);
  await stock.time('prompt 2');
  async function middle(prompts) {
    const ratios = [];
    for (const prompt of prompts) ratios.push(await ratio(race, stock, prompt));
    return median(ratios);
  }
  // The template's own opening, and the examples for restating a premise, are decoded once for all requests.
  await race.model.generate('Why do dogs bark?', { maxTokens: 1, thinking: false });
  const rows = {
    'a short leaning question': await middle(LEADING),
    'a false premise': await middle(FALSE_PREMISES),
    'turn ten of a chat': await lateTurns(race, stock),
    ...(long && { 'stance before 2,000 tokens': await middle([long]) }),
  };
  await stock.stop();
  return Object.entries(rows).map(([name, value]) => ({
    name: `Time to the first token: ${name}`,
    value,
    most: 1.2,
  }));
}
