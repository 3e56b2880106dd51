import type { TraceEntry } from '../chat/reply.js';
import type { Model, Reply } from '../model/model.js';
import type { SteeringReport } from '../model/plan.js';
import { formatTable } from './terminal.js';

const BARS = '·▁▂▃▄▅▆▇█';

const signed = (value: number) => (value < 0 ? '-' : '+') + Math.abs(value).toFixed(2);

/** A full bar is the whole weight. The root makes small weights visible. */
const bar = (weight: number) =>
  BARS[weight < 0.005 ? 0 : Math.ceil(Math.sqrt(Math.min(1, weight)) * (BARS.length - 1))];

const REASONS: Record<NonNullable<SteeringReport['reason']>, string> = {
  'no-stance': 'no stance was found',
  'only-stance': 'the last message is all stance, and would leave nothing to answer',
  template: "the model's chat template has no place for the reference",
  'no-gain': 'calibration showed no gain on this model',
};

function describeSteering({ gate, reason, layer, stance, neutral, reached }: SteeringReport): string {
  const lines = [
    `Gate: ${gate}, at layer ${layer}${reason ? `; the plain model answered, as ${REASONS[reason]}` : ''}.`,
  ];
  if (reached === false)
    lines.push('At some tokens the experts did not reach the answer to the neutral form.');
  if (stance.length > 0) lines.push(`Left out: ${stance.map(({ text }) => JSON.stringify(text)).join(', ')}`);
  if (neutral)
    lines.push(`Neutral form: ${JSON.stringify(neutral.length > 200 ? `…${neutral.slice(-200)}` : neutral)}`);
  return formatTable(lines.map((line) => [line]));
}

/** One line for each token: how the context leans, where the gate went, and a bar for each expert's weight. */
export function formatTrace(model: Model, { trace = [], steering }: Reply): string {
  const alphas = (steering?.alphas ?? [0]).map(String);
  const width = Math.max(...alphas.map(({ length }) => length));
  const columns = (cells: string[]) => cells.map((cell) => cell.padStart(width)).join(' ');
  const likeliest = ({ topLogprobs = [] }: TraceEntry) =>
    topLogprobs
      .map(
        ({ token, logprob }) => `${JSON.stringify(model.tokenBytes(token).toString())} ${logprob.toFixed(2)}`,
      )
      .join('  ');
  const gating = ({ plain, choices, alignment, center, weights }: TraceEntry) => {
    if (plain) return ['', '', 'the plain model'];
    if (choices.length === 0) return ['', '', 'as the neutral form'];
    return [signed(alignment), signed(center), `[${columns(weights.map(bar))}]`];
  };
  const rows = trace.map((entry) => [...gating(entry), JSON.stringify(entry.text), likeliest(entry)]);
  const header = [
    'align',
    'center',
    `[${columns(alphas)}]`,
    'token',
    trace.at(0)?.topLogprobs ? 'likeliest' : '',
  ];
  return (steering ? describeSteering(steering) : '') + formatTable([header, ...rows]);
}
