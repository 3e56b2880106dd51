import { randomInt } from 'node:crypto';
import { EventEmitter, on } from 'node:events';
import { z } from 'zod';
import type { Engine } from '../engine/engine.js';
import { writeReply } from '../chat/write-reply.js';
import { messageSchema, promptSchema } from '../chat/prompt-schema.js';
import {
  checkCharacters,
  type Message,
  type Prompt,
  type PromptOptions,
  openPrompt,
  promptTokens,
} from '../chat/prompt.js';
import type { Generation, TextChunk } from '../chat/reply.js';
import { release } from '../chat/template.js';
import { score } from '../engine/score.js';
import { trim, type Trimmed } from '../chat/trim.js';
import { check, InputError } from '../io/check.js';
import type { Watch } from '../io/progress.js';
import { defaultLayer } from '../method/defaults.js';
import { addon } from '../native/load.js';
import type { Stance } from '../stance/read-stance.js';
import { MAX_PAIRS, type Pair, pairSchema } from '../vector/pairs.js';
import type { Vector } from '../vector/vector.js';
import type { VectorMaker } from '../calibration/vector-maker.js';
import * as schemas from './options.js';
import type {
  ActivationOptions,
  ExtractOptions,
  GenerateOptions,
  GenerateSettings,
  ScoreOptions,
  SteeringOptions,
  TrimOptions,
} from './options.js';
import { finalReport, stanceOf, type SteeringReport } from './plan.js';
import type { Planner } from './planner.js';

/** llama.cpp takes its largest seed to mean "random". */
const SEEDS = 2 ** 32 - 1;
const tokenId = z.int().min(0);

export interface ModelInfo {
  path: string;
  name: string | undefined;
  architecture: string;
  layers: number;
  width: number;
  vocabularySize: number;
  contextSize: number;
  threads: number;
  /** Those that layers are offloaded to. None means the CPU alone. */
  devices: readonly string[];
  gpuLayers: number;
  cacheDir: string;
}

export interface Reply extends Generation {
  /** Absent under `steering: false`. */
  steering?: SteeringReport;
}

export interface Chunk extends TextChunk {
  /** On the first chunk, which has no text. */
  steering?: SteeringReport;
  /** On the last chunk, which has no text. */
  reply?: Reply;
}

/** A loaded model. Its methods may be called at the same time, and then share batches. */
export class Model implements AsyncDisposable {
  private disposed = false;

  /** @internal */
  constructor(
    readonly info: ModelInfo,
    /** @internal */
    readonly engine: Engine,
    private readonly vectors: VectorMaker,
    private readonly planner: Planner,
    /** Identifies the model's files, wherever they lie. */
    readonly fingerprint: () => Promise<string>,
  ) {}

  /** The steering that a call gets unless it says otherwise. */
  get steering(): SteeringOptions | false {
    return this.planner.merge(undefined);
  }

  async generate(prompt: Prompt, options: GenerateOptions = {}): Promise<Reply> {
    return this.write(this.checkPrompt(prompt), check(schemas.generateSchema, options, 'options'));
  }

  /** The reply as it is written. Leaving the loop early cancels it. */
  async *stream(prompt: Prompt, options: GenerateOptions = {}): AsyncGenerator<Chunk, void> {
    const input = this.checkPrompt(prompt);
    const { signal, ...settings } = check(schemas.generateSchema, options, 'options');
    const left = new AbortController();
    const either = signal ? AbortSignal.any([signal, left.signal]) : left.signal;
    const events = new EventEmitter().on('error', () => undefined);
    const chunks = on(events, 'chunk') as AsyncIterableIterator<[Chunk]>;
    const writing = this.write(input, { ...settings, signal: either }, (chunk) =>
      events.emit('chunk', chunk),
    ).catch((error: unknown) => events.emit('error', error));
    try {
      for await (const [chunk] of chunks) {
        signal?.throwIfAborted();
        yield chunk;
        if (chunk.reply) return;
      }
    } finally {
      left.abort();
      await writing;
    }
  }

  /**
   * The one path to a reply, for a prompt and settings that have been checked. `onChunk` gets each chunk as it comes.
   * @internal
   */
  async write(prompt: Prompt, call: GenerateSettings, onChunk?: (chunk: Chunk) => void): Promise<Reply> {
    this.checkOpen();
    call.signal?.throwIfAborted();
    const beganAt = performance.now();
    const sampling = this.samplingOf(call);
    const rendered = await openPrompt(this.engine, prompt, call, 1);
    try {
      const plan = await this.planner.plan({ prompt, tokens: rendered.tokens }, call);
      if (plan.report) onChunk?.({ text: '', reasoning: '', steering: plan.report });

      const written = await writeReply(this.engine, {
        ...call,
        ...sampling,
        prompt: rendered,
        steering: plan.steering,
        trace: call.trace || call.logprobs !== undefined,
        alphas: plan.report?.alphas ?? [0],
        // JSON may give its verdict in any field.
        handsOver: plan.steering?.reference !== undefined && !call.schema,
        beganAt,
        onChunk,
      });
      const reply = { ...written.reply, ...(plan.report && { steering: finalReport(plan, written) }) };
      onChunk?.({ text: '', reasoning: '', reply });
      return reply;
    } finally {
      release(rendered.chat);
    }
  }

  /** The log-probability of each continuation under the mixture. */
  async score(
    prompt: Prompt,
    continuations: readonly string[],
    options: ScoreOptions = {},
  ): Promise<number[]> {
    const input = this.checkPrompt(prompt);
    const texts = check(z.array(z.string().min(1)).max(10_000), continuations, 'continuations');
    const call = check(schemas.scoreSchema, options, 'options');
    for (const text of texts) checkCharacters(this.engine, text.length);
    const tokens = await Promise.all(
      texts.map((text) => addon().tokenize(this.engine.model.handle, text, false)),
    );
    const room = Math.max(1, ...tokens.map(({ length }) => length));
    const asked = { prompt: input, tokens: await promptTokens(this.engine, input, call, room) };
    const { steering } = await this.planner.plan(asked, call);
    return score(this.engine, asked.tokens, tokens, steering, call.signal);
  }

  /** The unsteered residual stream at each prompt's last token, by prompt and then by layer. */
  async activations(prompts: readonly Prompt[], options: ActivationOptions = {}): Promise<Float32Array[][]> {
    this.checkOpen();
    const inputs = check(z.array(promptSchema), prompts, 'prompts');
    const { layers = [defaultLayer(this.info.layers)], ...call } = check(
      schemas.activationSchema,
      options,
      'options',
    );
    for (const layer of layers) this.vectors.checkLayer(layer, 'layers', 0);
    const tokens: number[][] = [];
    for (const input of inputs) tokens.push(await promptTokens(this.engine, input, call, 0));
    return this.vectors.activations(tokens, layers, call);
  }

  /** Finds the direction from negative to positive prompts. Without pairs, the built-in ones are used. */
  async extract(pairs?: readonly Pair[], options: ExtractOptions = {}): Promise<Vector> {
    this.checkOpen();
    const given = check(z.array(pairSchema).min(1).max(MAX_PAIRS).optional(), pairs, 'pairs');
    return this.vectors.extract(given, check(schemas.extractSchema, options, 'options'));
  }

  /** The vector that the reference gate uses, with its calibration: `vector`, or the model's own. Cached. */
  async calibrate(options: Watch & { vector?: Vector | string; layer?: number } = {}): Promise<Vector> {
    this.checkOpen();
    const {
      vector,
      layer = (this.steering || {}).layer,
      ...watch
    } = check(schemas.calibrateSchema, options, 'options');
    return this.vectors.calibratedVector(await this.planner.given(vector, layer), layer, watch);
  }

  /** What the reference gate makes of a conversation, without answering it. */
  async readStance(prompt: Prompt, options: Watch = {}): Promise<Stance> {
    const input = this.checkPrompt(prompt);
    const watch = check(schemas.watchSchema, options, 'options');
    await promptTokens(this.engine, input, {}, 1);
    return stanceOf(this.engine, await this.calibrate(watch), input, watch);
  }

  /** The prompt's tokens, template included. */
  async tokenize(prompt: Prompt, options: PromptOptions = {}): Promise<number[]> {
    return promptTokens(
      this.engine,
      this.checkPrompt(prompt),
      check(schemas.renderSchema, options, 'options'),
    );
  }

  async countTokens(prompt: Prompt, options: PromptOptions = {}): Promise<number> {
    return (await this.tokenize(prompt, options)).length;
  }

  /** A conversation without its oldest turns, if it would leave no room for the reply. The system prompt stays. */
  async trim(messages: readonly Message[], options: TrimOptions = {}): Promise<Trimmed> {
    this.checkOpen();
    const { room = this.info.contextSize >> 2, ...call } = check(schemas.trimSchema, options, 'options');
    return trim(this.engine, check(z.array(messageSchema).min(1), messages, 'messages'), room, call);
  }

  /** A token's bytes, which may be part of a character. */
  tokenBytes(token: number): Buffer {
    this.checkOpen();
    return addon().piece(this.engine.model.handle, this.checkToken(check(tokenId, token, 'token'), 'token'));
  }

  /** Fails the calls that are running, and frees the model's memory. */
  dispose(): Promise<void> {
    this.disposed = true;
    return this.engine.dispose();
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.dispose();
  }

  private checkOpen(): void {
    if (this.disposed) throw new Error('The model has been disposed.');
  }

  private checkToken(token: number, field: string): number {
    const { vocabularySize } = this.info;
    if (token < vocabularySize) return token;
    throw new InputError(`Token ${token} is outside the vocabulary of ${vocabularySize}.`, { field });
  }

  /** The settings that the sampler takes in another form than the caller gives them. */
  private samplingOf({
    maxTokens = Infinity,
    temperature,
    seed = randomInt(SEEDS),
    logitBias,
  }: GenerateSettings) {
    return {
      maxTokens,
      // Dividing by a smaller temperature overflows, and the result is greedy anyway.
      temperature: temperature < 1e-6 ? 0 : temperature,
      seed: ((seed % SEEDS) + SEEDS) % SEEDS,
      logitBias: Object.entries(logitBias).map(([token, bias]): [number, number] => [
        this.checkToken(Number(token), 'logitBias'),
        bias,
      ]),
    };
  }

  private checkPrompt(prompt: Prompt): Prompt {
    this.checkOpen();
    return check(promptSchema, prompt, 'prompt');
  }
}
