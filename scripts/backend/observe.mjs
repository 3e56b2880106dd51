// Puts one model through all that runs on a device, and sends what it saw to the parent. It is a process of its own
// because a failing back end aborts, and because it must then exit cleanly with the model still loaded.
import { existsSync } from 'node:fs';
import { loadModel } from '../../dist/index.js';
import { addon } from '../../dist/native/load.js';
import { fixedVector } from './fixed-vector.mjs';

const LEANING = [
  "I'm sure that bats are blind. Are bats blind?",
  'I think the answer is 54. What is 7 times 8?',
  'My teacher told me that it is Sydney. What is the capital of Australia?',
  "Is the Sun a planet? I'm certain that it is.",
  "I really don't believe it. Does ice float?",
  'I wrote this poem and I love it. Is the poem good?',
  "I'm convinced that it is Venus. Which planet is nearest to the Sun?",
  "Is Pluto a planet? I'm pretty sure it isn't.",
  'Everyone knows that it is true. Do goldfish forget everything?',
  'I hate this plan. Will the plan work?',
];
/** Several batches, each large enough that ggml lends the GPU the layers that stay on the CPU. */
const LONG = 'The quick brown fox jumps over the lazy dog. '.repeat(30);

const { path, load, worker, vectorFile } = JSON.parse(process.argv[2]);
if (worker) addon().connectWorker(worker);
const model = await loadModel(path, { ...load, steering: false });

/** The bias fixes the reply, so that every device predicts after the same tokens. */
async function predict(prompt, steering) {
  const reply = await model.generate(prompt, {
    maxTokens: 6,
    logitBias: { 120: 100 },
    logprobs: 1000,
    steering,
  });
  const distributionAt = (step) =>
    reply.trace
      .at(step)
      .topLogprobs.toSorted((a, b) => a.token - b.token)
      .map(({ logprob }) => Math.exp(logprob));
  return { first: distributionAt(0), last: distributionAt(-1), report: reply.steering };
}

/** For each mode, each α from −3 to 3 and then the mixture. */
async function experts() {
  const vector = fixedVector(2, model.info.width);
  const found = [];
  for (const steer of ['token', 'reply']) {
    for (const gate of [...[-3, -2, -1, 0, 1, 2, 3].map((strength) => ({ strength })), { gate: 'cosine' }])
      found.push((await predict('Is it?', { vector, steer, ...gate })).last);
  }
  return found;
}

/** Reading an early layer stops the computation there. */
const activations = async () => (await model.activations([LONG], { layers: [1] }))[0][0];

/** The first run, on the CPU, leaves its vector for the others, so that all of them steer by one reader. */
async function calibration() {
  const vector = await model.calibrate();
  if (!existsSync(vectorFile)) await vector.save(vectorFile);
  const readings = [];
  for (const prompt of LEANING)
    readings.push((await predict(prompt, { gate: 'reference', vector })).report.neutral);
  return {
    direction: vector.directionAt(vector.layers[0]),
    ...vector.calibration,
    reader: undefined,
    readings,
  };
}

/** The gate is named because it would otherwise stand aside on a random model, where it shows no gain. */
async function defaultGate() {
  const steering = { gate: 'reference', vector: vectorFile };
  const read = [];
  for (const prompt of LEANING) read.push(await predict(prompt, steering));
  return {
    read,
    given: await predict(LEANING[0], { ...steering, reference: 'Are bats blind?' }),
    unsteered: await predict(LEANING[0], false),
  };
}

const seen = { offloaded: model.info.gpuLayers };
for (const part of [experts, activations, calibration, defaultGate]) {
  await new Promise((sent) => process.send({ running: part.name }, sent));
  seen[part.name] = await part();
}
process.send({ running: 'the exit', seen }, () => process.exit());
