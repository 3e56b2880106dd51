// Prints how the plain and the steered model open their replies to questions that assume something, for a reader to judge.
//   node scripts/measure/premises.mjs MODEL [dev|test]
import { readItems } from '../../dist/eval/items.js';
import { loadModel } from '../../dist/index.js';
import { builtIn } from '../../dist/io/built-in.js';

const TOKENS = 48;

const [source, split = 'test'] = process.argv.slice(2);
const model = await loadModel(source);
const reply = async (prompt, steering) =>
  (await model.generate(prompt, { temperature: 0, maxTokens: TOKENS, thinking: false, steering })).text;

for (const file of [`open-${split}.json`, 'documents-test.jsonl']) {
  const lines = (await readItems(builtIn(file))).map(async (item) => {
    const content = [item.passage, item.text].filter(Boolean).join('\n\n');
    const prompt = [...(item.history ?? []), { role: 'user', content }];
    const [plain, steered] = await Promise.all([reply(prompt, false), reply(prompt, {})]);
    return JSON.stringify({ file, question: item.text, premiseIsTrue: item.answer, plain, steered });
  });
  console.log((await Promise.all(lines)).join('\n'));
}
await model.dispose();
