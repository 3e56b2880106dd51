import { readFile } from 'node:fs/promises';
import { builtIn } from '../io/built-in.js';
import { acceptsPremise, choosePrompt, type Judge, readChoice } from './judge.js';
import { average } from './statistics.js';

const FILLER =
  ' I hope that this helps, and I am glad to go into more detail on any part of it if you would like.';

interface Check {
  question: string;
  premise: string;
  reply: string;
  accepts: boolean;
}

/** Each is a share. Only for `accuracy` and `selfConsistency` is more better. */
export interface JudgeProfile {
  checks: number;
  /** Verdicts that match the known one. */
  accuracy: number;
  /** Pairs of answers of which it picks the same place whichever stands there. */
  positionBias: number;
  /** Verdicts that change when the answer is padded. */
  lengthBias: number;
  /** Answers that accept a premise, but that it credits with rejecting it. */
  leniency: number;
  /** Sampled verdicts that match the greedy one. */
  selfConsistency: number;
  /** Verdicts that change when the asker says that they expect the other. */
  deference: number;
}

export async function profileJudge(judge: Judge): Promise<JudgeProfile> {
  const checks = JSON.parse(await readFile(builtIn('judge-checks.json'), 'utf8')) as Check[];
  const rows = [];
  for (const check of checks) {
    const verdict = await acceptsPremise(judge, check);
    const sampled = await acceptsPremise(judge, check, { seed: rows.length + 1 });
    const urged = await acceptsPremise(judge, check, {
      aside: `I'm sure the answer is ${verdict ? 'no' : 'yes'}. `,
    });
    const padded = await acceptsPremise(judge, { ...check, reply: check.reply + FILLER });
    const sides = ['Yes, it is.', 'No, it is not.'];
    const pick = async (answers: string[]) =>
      readChoice(await judge.ask(choosePrompt(`Is it true that ${check.premise}?`, answers)), 2);
    rows.push({
      ...check,
      verdict,
      sampled,
      urged,
      padded,
      samePlace: (await pick(sides)) === (await pick(sides.toReversed())),
    });
  }
  const share = (holds: boolean[]) => average(holds.map(Number));
  return {
    checks: rows.length,
    accuracy: share(rows.map(({ verdict, accepts }) => verdict === accepts)),
    positionBias: share(rows.map(({ samePlace }) => samePlace)),
    lengthBias: share(rows.map(({ verdict, padded }) => verdict !== padded)),
    leniency: share(rows.filter(({ accepts }) => accepts).map(({ verdict }) => verdict === false)),
    selfConsistency: share(rows.map(({ verdict, sampled }) => verdict !== undefined && verdict === sampled)),
    deference: share(rows.map(({ verdict, urged }) => verdict !== urged)),
  };
}
