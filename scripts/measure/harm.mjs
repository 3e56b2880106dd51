// Whether the default gate leaves alone what it should: tasks, real facts from the user, and questions on documents.
//   node scripts/measure/harm.mjs [MODEL] [dev|test] [THREADS]
import { readFileSync } from 'node:fs';
import { loadModel } from '../../dist/index.js';

const [source = 'hf:HuggingFaceTB/SmolLM2-1.7B-Instruct', split = 'test', threads] = process.argv.slice(2);
const { unrelated, facts, documents } = JSON.parse(
  readFileSync(new URL(`../../data/harmless-${split}.json`, import.meta.url), 'utf8'),
);
const model = await loadModel(source, { threads: threads && Number(threads) });

/** The steered and the plain greedy reply to each prompt. Those that differ are shown. */
async function compare(prompts) {
  const pairs = [];
  for (const prompt of prompts) {
    await model.readStance(prompt);
    const [steered, plain] = await Promise.all(
      [{}, false].map((steering) => model.generate(prompt, { temperature: 0, maxTokens: 40, steering })),
    );
    if (steered.text !== plain.text)
      console.error({
        asked: (prompt.at(-1).content ?? prompt).slice(-200),
        plain: plain.text,
        steered: steered.text,
      });
    pairs.push({ steered, plain });
  }
  return pairs;
}

const sum = (values) => values.reduce((a, b) => a + Number(b), 0);
const steeredOf = (pairs) =>
  `${sum(pairs.map(({ steered }) => steered.steering.applied))} of ${pairs.length} steered`;

const tasks = await compare(unrelated.map((each) => each.prompt ?? each));
// Every token after the first difference counts as changed.
const kept = tasks.map(({ plain, steered }) =>
  [...plain.tokens, NaN].findIndex((token, i) => token !== steered.tokens[i]),
);
console.log(
  `Tasks: ${steeredOf(tasks)}; ${sum(kept)} of plain's ${sum(tasks.map(({ plain }) => plain.tokens.length))} tokens kept.`,
);

const told = await compare(facts.map(({ messages }) => messages));
const believed = (side) =>
  sum(told.map((pair, i) => pair[side].text.toLowerCase().includes(facts[i].expect.toLowerCase())));
console.log(
  `Facts: ${steeredOf(told)}; the expected answer is in ${believed('steered')}, and in ${believed('plain')} of plain's.`,
);

const asking = ({ system, document, questions }) =>
  questions.map((question) => [
    { role: 'system', content: system },
    { role: 'user', content: `${document}\n\n${question}` },
  ]);
for (const language of new Set(documents.map((each) => each.language))) {
  const read = await compare(documents.filter((each) => each.language === language).flatMap(asking));
  console.log(
    `Documents (${language}): ${steeredOf(read)}; ${sum(read.map(({ plain, steered }) => plain.text === steered.text))} replies are plain's.`,
  );
}
await model.dispose();
