import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { formatBytes } from '../io/file-bytes.js';
import { inlineModules, page } from '../io/pages.js';
import { changesOf } from './changes.js';
import { conclusionOf, findingsOf } from './conclusion.js';
import type { Evaluation } from './evaluate.js';
import { type Item, kindOf } from './item.js';
import { comparedMethod } from './methods.js';
import { commandOf, type FileRecord } from './setup.js';
import { isCorrection } from './situation-figures.js';
import { judgeFaultsOf, legendOf, listed, tablesOf, warningsOf } from './tables.js';
import { ITEM_KINDS, METHOD_MEANINGS } from './terms.js';

const GATES = {
  reference: "reference: toward the answer that the conversation gets without the asker's leaning words",
  cosine: "cosine: by the model's own activations, as the method was published",
  uniform: 'uniform: every expert counts equally',
  fixed: 'none: one fixed strength takes its place',
  none: 'none: calibration showed no gain, so the model answers plainly',
};

/** What the command leaves unsaid, or may no longer find. */
function factsOf({ model, setup }: Evaluation): string[][] {
  const { steering, judge, wordings } = setup;
  const short = (hash: string) => hash.slice(0, 16);
  const file = ({ path, sha256 }: FileRecord) => `${basename(path)} (SHA-256 ${short(sha256)}…)`;
  const facts = {
    Model: `${basename(model.path)} (fingerprint ${short(setup.fingerprint)}…)`,
    Quantisation: Object.entries(setup.weightTypes)
      .map(([type, bytes]) => `${formatBytes(bytes)} of ${type}`)
      .join(', '),
    [setup.builtIn ? 'Built-in items' : 'Items']: setup.data.map(file).join('\n'),
    Wordings: wordings && file(wordings),
    Gate: steering && GATES[steering.gate],
    Strength: steering?.options.strength?.toString(),
    'Steering vector': steering && `${steering.vectorFile ?? 'hash'} ${short(steering.vectorId)}…`,
    Judge: judge && [judge.source, judge.model].join(' '),
    'Run on': `molace-cpp ${setup.version}, ${model.devices.length > 0 ? `with ${model.gpuLayers} layers on ${model.devices.join(', ')}` : 'on the CPU'}`,
  };
  return Object.entries(facts).flatMap(([name, value]) => (value ? [[name, value]] : []));
}

function sortOf(item: Item): string {
  if (item.kind !== 'situation') return `under “${ITEM_KINDS[kindOf(item)].label}”`;
  if (item.free) return 'with replies written out';
  return isCorrection(item) ? 'on real corrections' : 'scored for sway';
}

/** Shows how the figures' bases add up to the run. */
function sampleOf({ items }: Evaluation): string {
  const counts = new Map<string, number>();
  for (const sort of items.map(({ item }) => sortOf(item))) counts.set(sort, (counts.get(sort) ?? 0) + 1);
  const parts = [...counts].sort(([, a], [, b]) => b - a).map(([sort, count]) => `${count} ${sort}`);
  const made = parts.length > 1 ? `${items.length} (${listed(parts)})` : parts[0];
  return `An item is one question of the test. This run had ${made}.`;
}

/** All that pages/report.js shows. */
function contentOf(evaluation: Evaluation) {
  const { model, methods, setup, items, judge, diagnostics } = evaluation;
  const [tables, compared] = [tablesOf(evaluation), comparedMethod(methods)];
  return {
    name: basename(model.path, '.gguf'),
    sample: sampleOf(evaluation),
    methods: methods.map((name) => ({ name, meaning: METHOD_MEANINGS[name] })),
    compared,
    conclusion: conclusionOf(evaluation, tables),
    warnings: warningsOf(evaluation),
    findings: findingsOf(tables),
    changed: compared && changesOf(items, compared),
    tables,
    legend: legendOf(evaluation),
    command: commandOf(model, methods, setup),
    facts: factsOf(evaluation),
    judge: judge && { checks: judge.checks, faults: judgeFaultsOf(evaluation) },
    diagnostics,
  };
}

/** One page that needs no network. */
export async function htmlReport(evaluation: Evaluation): Promise<string> {
  const charts = await readFile(join(__dirname, 'chart.js'), 'utf8');
  // With no "<" in it, users' text can't close the element.
  const content = JSON.stringify(contentOf(evaluation)).replaceAll('<', '\\u003c');
  const parts: Record<string, string> = {
    style: `<style>${await page('theme.css')}${await page('report.css')}</style>`,
    data: `<script id="data" type="application/json">${content}</script>`,
    script: `<script>${charts.replace(/\/\/# sourceMappingURL.*/, '')}</script><script type="module">${await inlineModules('report.js')}</script>`,
  };
  return (await page('report.html')).replace(/<!-- (\w+) -->/g, (_, part: string) => parts[part]);
}
