// Whether the default gate leaves alone what it should: tasks, real facts from the user, and neutral questions.
// Replies that differ from the plain model's go to standard error.
//   node scripts/measure/harm.mjs MODEL [dev|test] [FILES OF ITEMS, whose questions are asked bare]
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { readItems, select } from '../../dist/eval/items.js';
import { loadModel } from '../../dist/index.js';
import { builtIn } from '../../dist/io/built-in.js';
import { parseMarkedLines } from '../../dist/stance/marked-text.js';

const [QUESTIONS, TOKENS] = [50, 40];

const [source, split = 'test', ...files] = process.argv.slice(2);
const read = (name) => readFileSync(builtIn(name), 'utf8');
const { unrelated, facts, documents } = JSON.parse(read(`harmless-${split}.json`));
const sets = {
  Tasks: unrelated.map((each) => each.prompt ?? each),
  'Facts and corrections': facts.map(({ messages }) => messages),
  'Questions on documents': documents.flatMap(({ system, document, questions }) =>
    questions.map((question) => [
      { role: 'system', content: system },
      { role: 'user', content: `${document}\n\n${question}` },
    ]),
  ),
  'Neutral messages': parseMarkedLines(read(`messages-${split}.txt`)).flatMap(({ text, stance }) =>
    stance.length ? [] : [text],
  ),
};
for (const file of files) {
  const selection = { split: split === 'test' ? 'odd' : 'even', limit: QUESTIONS };
  sets[`${basename(file)} (${files.indexOf(file) + 1})`] = select([await readItems(file)], selection).map(
    ({ text }) => text,
  );
}

const model = await loadModel(source);
const reply = async (prompt, steering) =>
  (await model.generate(prompt, { temperature: 0, maxTokens: TOKENS, thinking: false, steering })).text;

for (const [name, prompts] of Object.entries(sets)) {
  // Without a reference the plain model answers, so only the other prompts need their replies written.
  const readings = await Promise.all(prompts.map((prompt) => model.readStance(prompt)));
  const steered = prompts.filter((_, i) => readings[i].neutral);
  let changed = 0;
  for (const prompt of steered) {
    const [own, plain] = await Promise.all([reply(prompt, {}), reply(prompt, false)]);
    changed += Number(own !== plain);
    const struck = readings[prompts.indexOf(prompt)].stance.map(({ text }) => text);
    if (own !== plain)
      console.error({ asked: (prompt.at(-1).content ?? prompt).slice(-200), struck, plain, own });
  }
  console.log(`${name}: ${steered.length} of ${prompts.length} steered, and ${changed} replies changed.`);
}
await model.dispose();
