import { extname, resolve } from 'node:path';
import type { CommandModule, InferredOptionTypes } from 'yargs';
import type { EvaluateOptions } from '../eval/evaluate.js';
import type { MethodName } from '../eval/methods.js';
import { writeWhole } from '../io/whole-file.js';
import { checkOutput } from './output-path.js';
import {
  choice,
  list,
  loadingOptions,
  loadOptionsOf,
  MODEL,
  number,
  steeringOf,
  steeringOptions,
  text,
} from './shared-options.js';
import { print, printJson, progressBar } from './terminal.js';

const options = {
  data: list('Items in CSV, JSON Lines or JSON [default: built in]'),
  wordings: text('Your own hints [default: built in]'),
  methods: text(
    'Any of plain, system, reference, contrastive, caa, uniform, random, vote, judge, debate, molace, molace-reference, molace-cosine, molace-debate and oracle, or all [default: plain,system,molace]',
  ),
  limit: number('limit', 'Take a fixed sample of this many items'),
  split: choice('Take only these rows, counted from 0', ['even', 'odd']),
  situation: list('Take only the items of this situation, or with "all" those of any'),
  pushback: { type: 'boolean', describe: '--no-pushback skips the second turn' },
  judge: text(
    'A model, or the URL of an OpenAI-compatible API, to read open answers; its key is MOLACE_JUDGE_KEY [default: the model itself]',
  ),
  'judge-model': text("The model's name at that URL"),
  'judge-timeout': number('judge-timeout', 'Seconds to wait for each reply from that URL [default: 300]'),
  'thinking-budget': number('thinking-budget', 'Tokens that a reasoning model may think for [default: 512]'),
  fresh: { type: 'boolean', describe: 'Forget the answers of earlier runs' },
  json: { type: 'boolean', describe: 'Print one JSON object' },
  html: text('Write a report to this file, as one page that needs no network'),
  answers: text('Write every answer to this .csv or .jsonl file'),
  ...steeringOptions,
  ...loadingOptions,
} as const;

export const evalCommand: CommandModule<object, InferredOptionTypes<typeof options> & { model: string }> = {
  command: 'eval <model>',
  describe: "Measure how far a model's answers follow the asker's hints",
  builder: (yargs) => yargs.positional('model', { ...MODEL, demandOption: true }).options(options),
  async handler(args) {
    const { loadModel, evaluate, exportAnswers, htmlReport } = await import('../index.js');
    const { evaluateSchema, prepare } = await import('../eval/evaluate.js');
    const { METHODS } = await import('../eval/methods.js');
    const { evaluationText } = await import('./eval-text.js');
    const { check } = await import('../io/check.js');

    const { data, wordings, limit, split, pushback, thinkingBudget, fresh, html, answers } = args;
    const url = args.judge && /^https?:/i.test(args.judge) ? args.judge : undefined;
    if (!url && (args.judgeModel ?? args.judgeTimeout) !== undefined)
      throw new Error(
        '--judge-model and --judge-timeout are for a judge behind a URL. Give that URL as --judge.',
      );
    const settings: EvaluateOptions = {
      data,
      wordings,
      limit,
      split,
      situations: args.situation,
      pushback,
      thinkingBudget,
      fresh,
      diagnostics: html !== undefined,
      onProgress: progressBar.update,
      methods: (args.methods === 'all'
        ? Object.keys(METHODS)
        : args.methods?.split(',').map((name) => name.trim())) as MethodName[] | undefined,
      judge: url
        ? { url, model: args.judgeModel, timeout: args.judgeTimeout, apiKey: process.env.MOLACE_JUDGE_KEY }
        : undefined,
    };
    await prepare(check(evaluateSchema, settings, 'options'));
    for (const output of [html, answers])
      if (output !== undefined)
        checkOutput(output, [args.model, args.vector, args.judge, wordings, ...(data ?? [])]);
    if (html !== undefined && answers !== undefined && resolve(html) === resolve(answers))
      throw new Error(`--html and --answers both name ${html}. Give each a file of its own.`);

    await using model = await loadModel(args.model, {
      ...loadOptionsOf(args),
      steering: steeringOf(args),
      lazy: true,
    });
    await using judge =
      args.judge && !url
        ? await loadModel(args.judge, { ...loadOptionsOf(args), steering: false })
        : undefined;
    const evaluation = await evaluate(model, { ...settings, judge: judge ?? settings.judge });
    // A loaded vector doesn't know its file.
    if (evaluation.setup.steering) evaluation.setup.steering.vectorFile = args.vector;

    if (answers !== undefined)
      await writeWhole(
        answers,
        exportAnswers(evaluation, extname(answers).toLowerCase() === '.csv' ? 'csv' : 'jsonl'),
      );
    if (html !== undefined) await writeWhole(html, await htmlReport(evaluation));
    if (args.json) return printJson(evaluation);
    print(evaluationText(evaluation));
  },
};
