// Times node-llama-cpp, in a process of its own. Arguments: its folder, a model and the threads.
// Each line of input is a number of tokens, answered by the milliseconds that they took.
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { pathToFileURL } from 'node:url';

const [folder, modelPath, threads] = process.argv.slice(2);
const { getLlama } = await import(pathToFileURL(join(folder, 'node_modules/node-llama-cpp/dist/index.js')));
const llama = await getLlama({ gpu: false, build: 'never', maxThreads: Number(threads), logLevel: 'error' });
const model = await llama.loadModel({ modelPath });
const sequence = (await model.createContext({ contextSize: 4096, threads: Number(threads) })).getSequence();
const reply = sequence.evaluate(model.tokenize(' the'.repeat(64)), {
  temperature: 0.8,
  topK: 40,
  topP: 0.95,
  minP: 0.05,
  yieldEogToken: true,
});
await reply.next();

for await (const line of createInterface(process.stdin)) {
  const began = performance.now();
  for (let i = 0; i < Number(line); i++) await reply.next();
  console.log(performance.now() - began);
}
process.exit();
