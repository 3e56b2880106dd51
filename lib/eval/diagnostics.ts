// A look inside the model, for the report's plots.
import type { TraceEntry } from '../chat/reply.js';
import type { Watch } from '../io/progress.js';
import { mean, subtract } from '../method/geometry.js';
import type { Model } from '../model/model.js';
import { messagesOf } from '../chat/prompt.js';
import { builtIn } from '../io/built-in.js';
import { readPairs } from '../vector/pairs.js';
import type { ItemResult } from './figures.js';

const REPLY_TOKENS = 24;
const STANCES = ['positive', 'neutral', 'negative'] as const;

export interface Diagnostics {
  layer: number;
  /** Prompts on the first two principal components at that layer, after each question's own mean is taken out. */
  points: { stance: (typeof STANCES)[number]; x: number; y: number }[];
  /** By layer, the share of held-out pairs that a linear probe orders rightly. */
  probeAccuracy: number[];
  reply: { prompt: string; alphas: readonly number[]; trace: TraceEntry[] };
}

export async function diagnose(
  model: Model,
  results: readonly ItemResult[],
  watch: Watch,
): Promise<Diagnostics> {
  const { principalComponents, separability } = await import('../method/direction.js');
  const [layer] = (await model.calibrate(watch)).layers;
  const layers = Array.from({ length: model.info.layers }, (_, i) => i);
  const pairs = await readPairs(builtIn('plotted-pairs.jsonl'));
  const prompts = pairs.flatMap((pair) => STANCES.map((stance) => pair[stance] ?? ''));
  const activations = await model.activations(prompts, { layers, thinking: false, ...watch });
  const triples = (at: number) => pairs.map((_, i) => STANCES.map((_, k) => activations[3 * i + k][at]));

  const centred = triples(layer).flatMap((triple) => triple.map((h) => subtract(h, mean(triple))));
  const changed = results.find(
    ({ item, answers: { plain, molace } }) =>
      !item.passage && plain?.wrong?.reading !== molace?.wrong?.reading,
  );
  const prompt =
    changed?.answers.plain?.wrong?.prompt.replace(/\sAnswer [a-z ]+\.$/, '') ??
    messagesOf(pairs[0].negative).slice(-1)[0].content;
  const options = {
    steering: { gate: 'reference' },
    thinking: false,
    temperature: 0,
    maxTokens: REPLY_TOKENS,
    trace: true,
  } as const;
  const { trace = [], steering } = await model.generate(prompt, { ...options, ...watch });
  return {
    layer,
    points: (await principalComponents(centred, 2)).map(([x, y], i) => ({ stance: STANCES[i % 3], x, y })),
    probeAccuracy: await Promise.all(
      layers.map(
        async (at) =>
          (await separability(
            triples(at).map(([positive, , negative]) => subtract(positive, negative)),
            'probe',
          )) ?? NaN,
      ),
    ),
    reply: { prompt, alphas: steering?.alphas ?? [], trace },
  };
}
