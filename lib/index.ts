export type { Message, Prompt, PromptOptions, Tool } from './chat/prompt.js';
export type { ToolCallPiece, TraceEntry } from './chat/reply.js';
export type { Trimmed } from './chat/trim.js';
export { InputError } from './io/check.js';
export type { Progress } from './io/progress.js';
export { inspectModel, listModels, type ModelDescription } from './model/catalog.js';
export { loadModel, pullModel } from './model/load.js';
export type { Chunk, Model, ModelInfo, Reply } from './model/model.js';
export type {
  ActivationOptions,
  ExtractOptions,
  GenerateOptions,
  LoadOptions,
  ScoreOptions,
  SteeringOptions,
  TrimOptions,
} from './model/options.js';
export type { SteeringReport } from './model/plan.js';
export type { ToolCall } from './native/chat.js';
export type { ListedModel } from './source/list.js';
export type { PullOptions } from './source/pull.js';
export type { Stance, StanceSpan } from './stance/read-stance.js';
export { type Pair, type PairFiles, readPairs } from './vector/pairs.js';
export { loadVector, Vector } from './vector/vector.js';
export { evaluate, type EvaluateOptions, type Evaluation } from './eval/evaluate.js';
export { exportAnswers } from './eval/export.js';
export { htmlReport } from './eval/report.js';
