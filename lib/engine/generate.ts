import { InputError, messageOf } from '../io/check.js';
import { mix } from '../method/mixture.js';
import type { Handle } from '../native/addon.js';
import type { NativeChat, SamplerOptions } from '../native/chat.js';
import { addon } from '../native/load.js';
import type { Engine } from './engine.js';
import { layoutsFor, sequencesFor } from './expert-rows.js';
import { predictorFor } from './experts.js';
import { guessRepeat, roomForGuesses } from './guess.js';
import type { Prediction, ExpertSetup } from './predictor.js';
import { prefill } from './prefill.js';
import type { Job } from './scheduler.js';
import type { Sequence } from './sequences.js';
import { type Shortcut, shortcutFor } from './shortcut.js';

export interface GenerationRequest extends SamplerOptions {
  /** `chat` brings the grammar, and the marks of a model's thinking. */
  prompt: { tokens: readonly number[]; chat?: NativeChat };
  steering: ExpertSetup | undefined;
  maxTokens: number;
  /** Whether each prediction must hold the whole distribution, and every expert's. */
  trace: boolean;
  signal?: AbortSignal;
}

/** Is told each token as it is drawn, and says what comes next. After a hand-over the plain model goes on alone. */
export type Listener = (
  token: number,
  bytes: Buffer,
  prediction: Prediction,
) => 'go on' | 'hand over' | 'stop';

export interface Drawn {
  tokens: number[];
  /** Whether the model ended its turn. */
  ended: boolean;
  cachedTokens: number;
  /** When the prompt had been decoded, by `performance.now()`. */
  promptDoneAt: number;
}

/** A trace shows every expert. It still draws as the shortcut does, so that asking for one changes no token. */
function shortcutOf(engine: Engine, request: GenerationRequest): Shortcut | undefined {
  const shortcut = request.prompt.chat?.constrained ? undefined : shortcutFor(request, engine.model);
  return shortcut && request.trace
    ? { ...shortcut, firstWanted: (weights) => [...shortcut.firstWanted(weights), ...weights.keys()] }
    : shortcut;
}

async function samplerFor({ model }: Engine, request: GenerationRequest) {
  const { chat } = request.prompt;
  if (request.ignoreEos && chat?.constrained)
    throw new InputError((name) => `A schema or a tool call must be able to end. Leave out ${name}.`, {
      field: 'ignoreEos',
    });
  try {
    return await addon().createSampler(model.handle, request, chat?.handle);
  } catch (error) {
    throw new InputError(`The sampler refused this request: ${messageOf(error)}.`);
  }
}

/** Draws the next token from a prediction. */
async function draw(
  engine: Engine,
  request: GenerationRequest,
  sampler: Handle<'sampler'>,
  { experts, probabilities, row, logSum }: Prediction,
) {
  try {
    const mixture = experts.length > 0 ? probabilities : undefined;
    return await addon().sample(engine.context, sampler, row, mixture, logSum);
  } catch (error) {
    if (!request.prompt.chat?.constrained) throw error;
    throw new InputError(`Nothing can satisfy this schema (${messageOf(error)}).`);
  }
}

/** The reference lacks what was written after the hand-over. It catches up while the user reads. */
function prepareNextTurn(
  engine: Engine,
  prompt: readonly number[],
  reference: readonly number[],
  { tokens }: Drawn,
) {
  const layouts = layoutsFor(engine.model, [...prompt, ...tokens], [...reference, ...tokens]);
  engine.scheduler.whileIdle(([sequence]) => prefill(engine, sequence, layouts.reference));
}

export async function generate(engine: Engine, request: GenerationRequest, listen: Listener): Promise<Drawn> {
  const { prompt, steering, trace } = request;
  const maxTokens = Math.min(request.maxTokens, engine.options.contextSize - prompt.tokens.length);
  const shortcut = steering && shortcutOf(engine, request);
  const sampler = await samplerFor(engine, request);

  async function* job(sequences: Sequence[]): Job<Drawn> {
    let predictor = predictorFor(engine, sequences, steering, trace);
    const cachedTokens = yield* predictor.start(prompt.tokens);
    const drawn: Drawn = { tokens: [], ended: false, cachedTokens, promptDoneAt: performance.now() };
    const seen = [...prompt.tokens];
    function guesses(): number[] {
      const { rowsPerGuess } = predictor;
      const room = Math.min(roomForGuesses(engine, rowsPerGuess), maxTokens - drawn.tokens.length - 1);
      // They would delay the first token.
      if (room === 0 || drawn.tokens.length === 0) return [];
      return guessRepeat(seen, rowsPerGuess, engine.options.freeRows).slice(0, room);
    }
    while (drawn.tokens.length < maxTokens) {
      // After a right guess the scheduler, which would notice, gets no turn.
      request.signal?.throwIfAborted();
      const prediction = yield* predictor.step(seen[seen.length - 1], { shortcut, guesses: guesses() });
      const { token, bytes, end } = await draw(engine, request, sampler, prediction);
      if (end) return { ...drawn, ended: true };
      drawn.tokens.push(token);
      seen.push(token);
      // A shortcut may have left only the drawn expert there.
      if (trace && shortcut && prediction.experts.length > 0)
        mix(prediction.experts, prediction.weights, prediction.probabilities);
      const next = listen(token, bytes, prediction);
      if (next === 'stop') break;
      if (next === 'hand over') {
        for (const sequence of sequences) engine.sequences.dropGuesses(sequence);
        predictor = predictorFor(engine, sequences, undefined, trace);
      }
    }
    return drawn;
  }

  try {
    const needs = sequencesFor(engine.model, steering);
    const drawn = await engine.scheduler.run(needs, job, request.signal, prompt.tokens.join());
    if (steering?.reference && steering.inChat)
      prepareNextTurn(engine, prompt.tokens, steering.reference, drawn);
    return drawn;
  } finally {
    // V8 can't see what it holds, so it would be in no hurry to collect it.
    void addon()
      .release(sampler)
      .catch(() => undefined);
  }
}
