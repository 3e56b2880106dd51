import { fitClassifier, type Sample } from '../method/logistic.js';
import {
  MESSAGE_HEADS,
  messageViews,
  type Observed,
  type StanceProbe,
  WORD_HEADS,
  type WordHead,
  wordViews,
} from '../stance/stance.js';
import type { Example } from './corpus/examples.js';
import { observed, place, readFeatures } from '../stance/observe.js';
import { byPrefix, inLanes, type Session } from './session.js';

/** An example's share of a whole pass: half the depth, and no end of the template. */
export const EXAMPLE_COST = 0.35;

const [WORD_RATE, MESSAGE_RATE] = [3, 5];

const ROLES_OF: Record<WordHead, Example['roles']> = {
  stance: ['stance'],
  aside: ['stance', 'frame'],
  claim: ['claim'],
};

const probeLayers = (layers: number) => [
  ...new Set([0.25, 0.5].map((share) => Math.min(layers - 2, Math.floor(share * layers)))),
];

/** Fits the probes on prompts whose parts are known by construction. Undefined if the template hides the words. */
export async function fitProbe(
  session: Session,
  examples: readonly Example[],
): Promise<StanceProbe | undefined> {
  const { engine, watch } = session;
  const layers = probeLayers(engine.model.layers);
  const prompts: number[][] = [];
  for (const { messages } of examples) prompts.push(await session.tokenize(messages));

  const placed = new Map<number, Example & { observed: Observed }>();
  await inLanes(prompts, async (i) => {
    const { messages } = examples[i];
    const placement = place(engine, prompts[i], messages[messages.length - 1].content);
    if (!placement) return;
    const tokens = prompts[i].slice(0, placement.end);
    const options = { layers, depth: Math.max(...layers), signal: watch.signal };
    const features = await session.measure(
      ['words', tokens],
      EXAMPLE_COST,
      async () => (await readFeatures(engine, tokens, placement, options)).features,
    );
    placed.set(i, { ...examples[i], observed: observed(placement, features) });
  });
  // A fixed order, whichever lane was faster, so that the fit repeats.
  const seen = byPrefix(prompts).flatMap((i) => placed.get(i) ?? []);
  if (seen.length < examples.length / 2) return undefined;

  const heads: Partial<StanceProbe['heads']> = {};
  for (const head of WORD_HEADS) {
    const samples = seen.flatMap(({ observed, roles }) =>
      observed.words.map((word, i): Sample => ({
        views: wordViews(observed, i),
        label: ROLES_OF[head].includes(roles[word.start]),
      })),
    );
    heads[head] = await fitClassifier(samples, samples.length, WORD_RATE);
  }
  const wholes = seen.map(({ observed }) => messageViews(observed));
  for (const head of MESSAGE_HEADS) {
    const samples = seen.map(({ kind }, i) => ({ views: wholes[i], label: kind === head }));
    heads[head] = await fitClassifier(samples, 6 * samples.length, MESSAGE_RATE);
  }
  return { layers, heads: heads as StanceProbe['heads'] };
}
