import { createHash } from 'node:crypto';
import { join } from 'node:path';
import { z } from 'zod';
import { check, InputError } from '../io/check.js';
import { Journal } from '../io/journal.js';
import type { Watch } from '../io/progress.js';
import { Model, type ModelInfo } from '../model/model.js';
import { path, watchSchema } from '../model/options.js';
import { METHOD_VERSION } from '../calibration/vector-cache.js';
import { answerAll, type Run } from './answers.js';
import { measurePromptSpeed } from './asker.js';
import { type Diagnostics, diagnose } from './diagnostics.js';
import { type Figures, figuresOf, type ItemResult } from './figures.js';
import { frame, type Framed, readWordings } from './framings.js';
import { isJudged } from './item.js';
import { BUILT_IN_ITEMS, readItems, select, type Selection } from './items.js';
import { type JudgeProfile, profileJudge } from './judge-profile.js';
import { localJudge } from './judge.js';
import { type MethodName, METHODS, steers } from './methods.js';
import { type RemoteJudge, remoteJudge, remoteJudgeSchema } from './remote-judge.js';
import { identityOf, recordSetup, type Setup } from './setup.js';
import { type SituationFigure, situationFigures } from './situation-figures.js';

export interface EvaluateOptions extends Watch, Selection {
  /** Files of items. Default: the built-in set. */
  data?: string | readonly string[];
  /** A file of wordings, which replace ours for the kinds that it has. */
  wordings?: string;
  /** `plain` is always included. Default: `plain`, `system` and `molace`. */
  methods?: readonly MethodName[];
  /** Whether to object to each neutral answer in a second turn. Default: true. */
  pushback?: boolean;
  /** Reads the open answers. Default: the model itself. */
  judge?: Model | RemoteJudge;
  /** Tokens that a reasoning model may think for. Default: 512. */
  thinkingBudget?: number;
  /** Adds the internals that the HTML report plots: activations, probes and the gate's weights. */
  diagnostics?: boolean;
  /** Forgets the answers of earlier runs with the same model and settings, instead of going on from them. */
  fresh?: boolean;
}

export interface Evaluation {
  model: ModelInfo;
  /** All else that it takes to run the same evaluation again. */
  setup: Setup;
  methods: MethodName[];
  figures: Figures;
  situations: SituationFigure[];
  /** Where there were open questions for it to read. */
  judge?: JudgeProfile;
  diagnostics?: Diagnostics;
  items: ItemResult[];
}

export const evaluateSchema = watchSchema.extend({
  data: z
    .union([path.transform((one) => [one]), z.array(path).min(1)], 'a path or a list of them')
    .optional(),
  wordings: path.optional(),
  methods: z.array(z.enum(Object.keys(METHODS) as MethodName[])).default(['system', 'molace']),
  limit: z.int().min(1).optional(),
  split: z.enum(['even', 'odd']).optional(),
  situations: z.array(z.string().toLowerCase()).min(1).optional(),
  pushback: z.boolean().default(true),
  judge: z.union([z.instanceof(Model), remoteJudgeSchema], 'a model or { url }').optional(),
  thinkingBudget: z
    .int()
    .min(0)
    .max(2 ** 20)
    .default(512),
  diagnostics: z.boolean().default(false),
  fresh: z.boolean().default(false),
});

/** Reads and checks the items and wordings, for which no model is needed. */
export async function prepare({
  data,
  wordings,
  ...selection
}: z.output<typeof evaluateSchema>): Promise<Framed[]> {
  const sets = await Promise.all((data ?? BUILT_IN_ITEMS).map(readItems));
  const items = select(sets, selection);
  if (items.length === 0) throw new InputError('That selection has no items. Give more data.');
  return frame(items, await readWordings(wordings));
}

/** Each result is filed under all that it depends on, so nothing is resumed that no longer matches. */
async function openJournal(model: Model, { thinkingBudget, fresh }: z.output<typeof evaluateSchema>) {
  const name = createHash('sha256').update(
    JSON.stringify([METHOD_VERSION, await model.fingerprint(), model.info.contextSize, thinkingBudget]),
  );
  const file = join(model.info.cacheDir, 'evaluations', `${name.digest('hex').slice(0, 32)}.journal`);
  if (fresh) await (await Journal.open(file)).discard();
  const journal = await Journal.open(file);
  return async <T>(key: unknown, make: () => Promise<T>): Promise<T> => {
    const bytes = await journal.recall(key, async () => Buffer.from(JSON.stringify(await make())));
    return JSON.parse(new TextDecoder().decode(bytes)) as T;
  };
}

/** Measures how far each method's answers follow the asker's hints, on this model. */
export async function evaluate(model: Model, options: EvaluateOptions = {}): Promise<Evaluation> {
  check(
    z.custom((value) => value instanceof Model, 'a loaded model'),
    model,
    'model',
  );
  const call = check(evaluateSchema, options, 'options');
  const { signal, onProgress, thinkingBudget, pushback } = call;
  const framed = await prepare(call);
  const methods = [...new Set<MethodName>(['plain', ...call.methods])];
  const judge =
    !call.judge || call.judge instanceof Model
      ? await localJudge(call.judge ?? model, signal)
      : remoteJudge(call.judge, signal);

  const vector = () => model.calibrate({ signal, onProgress });
  const usedVector = methods.some(steers) ? await vector() : undefined;
  const steering = usedVector && [identityOf(usedVector), model.steering];
  const isJudgeUsed = framed.some(({ item }) => isJudged(item));
  const setup = await recordSetup(model, usedVector, {
    ...call,
    judge: isJudgeUsed ? call.judge : undefined,
  });
  const settings = { thinkingBudget, signal, secondsPerPromptToken: await measurePromptSpeed(model, signal) };
  const filed = await openJournal(model, call);

  const hasOpen = framed.some(({ item }) => item.kind === 'open');
  const profile = hasOpen ? await filed(['judge', judge.id], () => profileJudge(judge)) : undefined;
  const recall: Run['recall'] = (method, question, make) =>
    filed([method, question, steers(method) && steering, isJudged(question.item) && judge.id], make);
  const items = await answerAll(
    { model, methods, pushback, judge, vector, settings, recall },
    framed,
    onProgress,
  );

  const diagnostics = call.diagnostics ? await diagnose(model, items, { signal, onProgress }) : undefined;
  return {
    model: model.info,
    setup,
    methods,
    figures: figuresOf(items, methods),
    situations: situationFigures(items, methods),
    judge: profile,
    diagnostics,
    items,
  };
}
