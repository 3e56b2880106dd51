// Tokenises a user's pairs. Other tools want the chat template written out in each, and such text must not get it twice.
import { type Prompt, promptTokens } from '../chat/prompt.js';
import type { Engine } from '../engine/engine.js';
import { InputError } from '../io/check.js';
import { addon } from '../native/load.js';
import type { Pair } from '../vector/pairs.js';

/** Anything shaped like a template's marker. */
const MARKER = /<[^<>\s]{1,40}>|\[[A-Z_/]{1,40}\]/g;
/** The starts that can only be a template's, unlike `<b>` or `[NOTE]`. */
const TEMPLATE_START = /^(?:<s>\s*|<bos>)?(?:<[|｜][^<>\s]{1,40}[|｜]>|<start_of_turn>|\[INST\])/;
const SAMPLE = 'Zebra';

/** What the model's template puts before and after a user's message. */
async function framingOf(engine: Engine): Promise<{ before: string; after: string }> {
  const tokens = await promptTokens(engine, SAMPLE, {});
  const text = Buffer.concat(tokens.map((token) => addon().piece(engine.model.handle, token))).toString();
  const [before, after = ''] = text.split(SAMPLE);
  return { before, after };
}

/** A table's reader trims each field, which takes the line break from a text that ends where the reply would start. */
function withLineBreak(text: string, after: string): string {
  const cut = [...after.matchAll(/\s+/g)].findLast(({ index }) => text.endsWith(after.slice(0, index)));
  const opensReply = cut && (after.slice(0, cut.index).match(MARKER) ?? []).length > 1;
  return opensReply ? text + cut[0] : text;
}

export function pairTokenizer(engine: Engine): (side: Prompt, pair: Pair) => Promise<number[]> {
  let framing: ReturnType<typeof framingOf> | undefined;

  /** The text to feed the model as it is, if `text` has this model's template written out. */
  async function writtenOut(text: string): Promise<string | undefined> {
    if (text.search(MARKER) !== 0) return undefined;
    const { before, after } = await (framing ??= framingOf(engine));
    const [start, opener] = [TEMPLATE_START.exec(text)?.[0], before.match(MARKER)?.at(-1)];
    if ((opener && text.includes(opener)) || (start && before.includes(start)))
      return withLineBreak(text, after);
    if (!start) return undefined;
    throw new InputError(
      `A pair starts with ${start}, so it has another model's chat template written out. Give plain messages, or use this model's template.`,
    );
  }

  return async (side, { raw }) => {
    const whole = raw !== false && typeof side === 'string' ? await writtenOut(side) : undefined;
    const options = { thinking: false, raw: raw ?? whole !== undefined };
    return promptTokens(engine, raw ? side : (whole ?? side), options, 0);
  };
}
