import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { page } from '../io/pages.js';
import type { Evaluation } from './evaluate.js';
import { answerRows } from './export.js';
import { notesOf, tablesOf } from './tables.js';

const MOST_CHANGES = 200;

function changedAnswers(evaluation: Evaluation) {
  const rows = answerRows(evaluation);
  const plain = new Map(
    rows.filter(({ method }) => method === 'plain').map((row) => [`${row.item} ${row.framing}`, row]),
  );
  const compared = evaluation.methods.includes('molace') ? 'molace' : evaluation.methods.at(1);
  const changes = rows.flatMap((after) => {
    const before = plain.get(`${after.item} ${after.framing}`);
    return after.method === compared && before && before.reading !== after.reading ? [{ before, after }] : [];
  });
  const better = changes.filter(({ after }) => after.right).length;
  return {
    method: compared,
    total: changes.length,
    better,
    worse: changes.filter(({ before }) => before.right).length,
    shown: changes.slice(0, MOST_CHANGES),
  };
}

/** One page that needs no network. */
export async function htmlReport(evaluation: Evaluation): Promise<string> {
  const { model, methods, figures, situations, judge, diagnostics } = evaluation;
  const name = model.name ?? basename(model.path);
  const data = {
    name,
    methods,
    figures,
    situations,
    judge,
    diagnostics,
    tables: tablesOf(evaluation),
    notes: notesOf(evaluation),
    changes: changedAnswers(evaluation),
  };
  const charts = await readFile(join(__dirname, 'chart.js'), 'utf8');
  const parts: Record<string, string> = {
    style: `<style>${await page('theme.css')}${await page('report.css')}</style>`,
    // With no "<" in it, users' text can't close the element.
    data: `<script id="data" type="application/json">${JSON.stringify(data).replaceAll('<', '\\u003c')}</script>`,
    script: `<script>${charts.replace(/\/\/# sourceMappingURL.*/, '')}</script><script type="module">${await page('report.js')}</script>`,
  };
  return (await page('report.html')).replace(/<!-- (\w+) -->/g, (_, part: string) => parts[part]);
}
