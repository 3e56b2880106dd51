// What a caller's schema and tools demand of a reply, and the check that a finished one meets it.
import { setImmediate } from 'node:timers/promises';
import { InputError, show } from '../io/check.js';
import type { ToolCall } from '../native/chat.js';
import type { PreparedSchema, Validator } from './schema/schema.js';
import type { TemplateOptions } from './template.js';

export interface Demands {
  answer?: PreparedSchema;
  /** One for each tool. */
  parameters: PreparedSchema[];
  mayCall: boolean;
  mustCall: boolean;
  /** The error for a finished reply that falls short, if it does. */
  breach(text: string, calls: readonly ToolCall[]): InputError | undefined;
}

const breaks = (what: string, field: string, fault: string) =>
  new InputError(
    (name) =>
      `${what} breaks the JSON schema in ${name}: ${fault}. That part of it can be checked only afterwards, so ask again, or loosen it.`,
    { field },
  );

export async function demandsOf({ schema, tools = [], toolChoice }: TemplateOptions): Promise<Demands> {
  const mustCall = toolChoice === 'required';
  if (mustCall && tools.length === 0)
    throw new InputError('A tool call is required, but there are no tools. Give some.', {
      field: 'toolChoice',
    });
  // Most prompts have no schema, and need not wait for this code to load.
  const prepare = async (each: object, field: string) =>
    (await import('./schema/schema.js')).prepareSchema(each, field);

  const answer = schema && (await prepare(schema, 'schema'));
  const validateAnswer = await answer?.validator();
  const parameters: PreparedSchema[] = [];
  const strictTools = new Map<string, Validator>();
  for (const [i, { name, strict, parameters: given = {} }] of tools.entries()) {
    // Many large schemas must not hold up other requests.
    if (i > 0) await setImmediate();
    const empty = Object.keys(given).length === 0;
    parameters.push(await prepare(empty ? { type: 'object', properties: {} } : given, `tools[${i}]`));
    if (strict) strictTools.set(name, await parameters[i].validator());
  }

  function breach(text: string, calls: readonly ToolCall[]): InputError | undefined {
    for (const { name, arguments: json } of calls) {
      const fault = strictTools.get(name)?.(json);
      if (fault) return breaks(`The call of ${show(name)}`, 'tools', fault);
    }
    if (calls.length > 0) return undefined;
    if (mustCall)
      return new InputError('The model ended its turn without a tool call.', { field: 'toolChoice' });
    const fault = validateAnswer?.(text);
    return fault ? breaks('The reply', 'schema', fault) : undefined;
  }
  return { answer, parameters, mayCall: tools.length > 0 && toolChoice !== 'none', mustCall, breach };
}
