// The grammar that a reply is sampled under: llama.cpp's for the template, with our own rules put in.
import type { Engine } from '../engine/engine.js';
import { InputError } from '../io/check.js';
import type { Grammar } from '../native/chat.js';
import type { Demands } from './demands.js';
import type { RenderedPrompt } from './prompt.js';
import { renderOnly, type TemplateInput } from './template.js';

/** A JSON value that stands for the tool calls in a schema. */
const CALLS = 2 ** 52 - 1;
/** Of GBNF: a literal, a set of characters, a token, a count, or in the one group a rule's name. */
const GBNF_WORD = /"(?:\\.|[^"\\])*"|\[(?:\\.|[^\]\\])*\]|<[^>]*>|\{[^}]*\}|([\w-]+)/g;
const ROOT_RULE = /^root ::= .*$/m;

/**
 * llama.cpp has a grammar for thinking and then JSON, and one for thinking, any text and then calls. This is the first
 * with the calls of the second beside the JSON, or in its place. Undefined where calls don't begin where text does.
 */
async function answerOrCalls(engine: Engine, input: TemplateInput, { answer, mustCall }: Demands) {
  const grammarOf = async (changes: Partial<TemplateInput>) =>
    (await renderOnly(engine, { ...input, ...changes })).grammar;
  // The lazy grammar's root names the rules for calls, but only in the other must they hold one.
  const optional = await grammarOf({ toolChoice: 'auto' });
  const root = ROOT_RULE.exec(optional.rules)?.[0];
  if (!root || !optional.lazy || !optional.marked) return undefined;
  const calls = (await grammarOf({ toolChoice: 'required' })).rules
    .replace(ROOT_RULE, () => root)
    .replace(GBNF_WORD, (word, name?: string) => (name ? `calls-${name}` : word));

  const { $defs, ...json } = (answer?.simple ?? {}) as { $defs?: object };
  const schema = { anyOf: [{ const: CALLS }, ...(mustCall ? [] : [json])], $defs };
  const { rules } = await grammarOf({ toolChoice: 'none', schema });
  if (!rules.includes(`"${CALLS}"`)) return undefined;
  // The parser for calls would take a code fence for part of the answer.
  const unfenced = rules.replace(/"```(json)?"/g, '""');
  return `${unfenced.replaceAll(`"${CALLS}"`, 'calls-root')}\n${calls}`;
}

export async function grammarFor(
  engine: Engine,
  { chat, input, demands }: RenderedPrompt,
): Promise<Grammar | undefined> {
  if (!chat || !input || !demands) return undefined;
  let { rules, lazy } = chat.grammar;
  // Text that is continued rules out a call at once, and llama.cpp's own grammar lets the call follow it.
  const mustOpenWithCall = demands.mustCall && !chat.begun.text;
  const choosesAnswerOrCall = demands.mayCall && !demands.mustCall && demands.answer !== undefined;
  if (mustOpenWithCall || choosesAnswerOrCall) {
    const joint = await answerOrCalls(engine, input, demands);
    if (joint) [rules, lazy] = [joint, false];
    else if (choosesAnswerOrCall)
      throw new InputError(
        (name) =>
          `This model's template can't offer tools beside ${name}. Ask for the two in separate requests.`,
        { field: 'schema' },
      );
  }
  if (!rules) {
    if (!demands.answer) return undefined;
    throw new InputError((name) => `This model's template can't hold a reply to ${name}.`, {
      field: 'schema',
    });
  }
  const schemas = [demands.answer ?? [], demands.parameters].flat();
  const placeholders = new Map(schemas.flatMap((each) => each.placeholders).map((each) => [each.rule, each]));
  for (const { written, rule } of placeholders.values()) rules = rules.replaceAll(written, rule);
  return { rules: [rules, ...[...placeholders.values()].map((each) => each.rules)].join('\n'), lazy };
}
