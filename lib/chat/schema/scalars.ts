// Grammars for the strings and numbers that llama.cpp's own converter would let go unchecked.
import { type Language, Languages, type Ranges, type State } from './language.js';
import { patternLanguage } from './pattern.js';
import { pauseIfDue } from './pause.js';

export interface StringLimits {
  patterns: readonly string[];
  minLength?: number;
  maxLength?: number;
}

export interface NumberLimits {
  minimum?: number;
  maximum?: number;
  exclusiveMinimum?: number;
  exclusiveMaximum?: number;
  multipleOf?: number;
}

/** Counting multiplies an automaton's states, so a longer limit is left to the check of the finished reply. */
const LONGEST_COUNTED = 128;

const LEAP_YEAR = String.raw`(\d\d(0[48]|[2468][048]|[13579][26])|([02468][048]|[13579][26])00)`;
const DATE = String.raw`(\d{4}-((0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31)|${LEAP_YEAR}-02-29)`;
const MINUTE = String.raw`([01]\d|2[0-3]):[0-5]\d`;
const TIME = String.raw`${MINUTE}:[0-5]\d(\.\d{1,9})?(Z|[+-]${MINUTE})`;
const LABEL = '[A-Za-z0-9]+(-+[A-Za-z0-9]+)*';
const OCTET = String.raw`(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)`;
const URL_TEXT = String.raw`([\w.~!$&'()*+,;=:@/?-]|%[\dA-Fa-f]{2})*`;
const uuid = (version: string, variant: string) =>
  `^H{8}-H{4}-${version}H{3}-${variant}H{3}-H{12}$`.replaceAll('H', '[0-9a-fA-F]');

/** The usual spellings of each format. */
export const FORMATS = new Map([
  ['date', `^${DATE}$`],
  ['time', `^${TIME}$`],
  ['date-time', `^${DATE}T${TIME}$`],
  ['duration', String.raw`^P(\d+W|(?!$)(\d+Y)?(\d+M)?(\d+D)?(T(?!$)(\d+H)?(\d+M)?(\d+S)?)?)$`],
  ['email', String.raw`^[\w+'-]+(\.[\w+'-]+)*@(${LABEL}\.)+[A-Za-z]{2,}$`],
  ['hostname', String.raw`^${LABEL}(\.${LABEL})*$`],
  ['ipv4', String.raw`^(${OCTET}\.){3}${OCTET}$`],
  ['ipv6', '^((H:){7}H|(H(:H){0,2})?::(H(:H){0,3})?)$'.replaceAll('H', '[0-9a-fA-F]{1,4}')],
  [
    'uri',
    String.raw`^[a-z][a-z\d+]*://${LABEL}(\.${LABEL})*(:[1-9]\d{0,3})?([/?]${URL_TEXT})?(#${URL_TEXT})?$`,
  ],
  ['uuid', uuid('H', 'H')],
  ...[1, 3, 4, 5, 6, 7, 8].map((version) => [`uuid${version}`, uuid(String(version), '[89abAB]')] as const),
]);

const ESCAPED = new Map(
  [...'"\\\n\r\t'].map((each) => [each.charCodeAt(0), JSON.stringify(each).slice(1, -1)]),
);
/** What a JSON string holds without an escape. */
const UNESCAPED: Ranges = [
  [0x20, 0x21],
  [0x23, 0x5b],
  [0x5d, 0x7e],
  [0x80, 0xd7ff],
  [0xe000, 0x10ffff],
];

/** The ways to write one of these characters inside a JSON string. */
function waysToWrite(ranges: Ranges): string {
  const point = (code: number) => `\\U${code.toString(16).padStart(8, '0')}`;
  const plain = ranges
    .flatMap(([low, high]) => UNESCAPED.map(([from, to]) => [Math.max(low, from), Math.min(high, to)]))
    .filter(([low, high]) => low <= high)
    .map(([low, high]) => `${point(low)}-${point(high)}`);
  const escapes = [...ESCAPED]
    .filter(([code]) => ranges.some(([low, high]) => low <= code && code <= high))
    .map(([, escape]) => JSON.stringify(escape));
  return [...(plain.length > 0 ? [`[${plain.join('')}]`] : []), ...escapes].join(' | ');
}

/** A rule for each state and for each set of characters. `name` is the first. Undefined if no text fits. */
async function rulesOf(states: readonly State[], name: string, quote: string): Promise<string | undefined> {
  if (states.length === 0) return undefined;
  const sets = new Map<string, string>();
  const ruleForSet = (ranges: Ranges) => {
    const set = waysToWrite(ranges);
    if (!sets.has(set)) sets.set(set, `${name}-set${sets.size}`);
    return sets.get(set);
  };
  const rules: string[] = [];
  for (const [index, { accepts, moves }] of states.entries()) {
    await pauseIfDue();
    const ways = [...moves].map(([to, ranges]) => `${ruleForSet(ranges)} ${name}-${to}`);
    if (accepts || ways.length === 0) ways.push(quote);
    rules.push(`${name}-${index} ::= ${ways.join(' | ')}\n`);
  }
  const definitions = [...sets].map(([set, rule]) => `${rule} ::= ${set}\n`);
  return [`${name} ::= ${quote} ${name}-0\n`, ...rules, ...definitions].join('');
}

export async function stringRules(
  name: string,
  { patterns, minLength = 0, maxLength = Infinity }: StringLimits,
) {
  const languages = new Languages();
  const writable = languages.oneOf([
    ...UNESCAPED,
    ...[...ESCAPED.keys()].map((code) => [code, code] as const),
  ]);
  const demands = [languages.repeat(writable, minLength, maxLength > LONGEST_COUNTED ? Infinity : maxLength)];
  for (const pattern of patterns) demands.push(await patternLanguage(languages, pattern));
  return rulesOf(await languages.automaton(languages.and(demands)), name, String.raw`"\""`);
}

/** The digits of a number's size before and after its point. */
function digitsOf(value: number): [whole: string, fraction: string] {
  const [whole, fraction = ''] = Math.abs(value)
    .toLocaleString('en', { useGrouping: false, maximumFractionDigits: 20 })
    .split('.');
  return [whole, fraction];
}

/** The numerals whose value is above `bound`, or with `orEqual` not below it. */
function above(languages: Languages, bound: number, orEqual: boolean): Promise<Language> {
  const [whole, fraction] = digitsOf(bound);
  const written = `${whole}.${fraction}`;
  const upTo = (end: number) => written.slice(0, end).replace('.', '[.]');
  // Of two numerals with equally long whole parts, the larger is so at the first digit in which they differ.
  const firstLarger = [...written].flatMap((digit, i) =>
    /[0-8]/.test(digit) ? [`${upTo(i)}[${+digit + 1}-9]`] : [],
  );
  const sameLength = `(?=\\d{${whole.length}}(?!\\d))(${[...firstLarger, `${upTo(Infinity)}0*[1-9]`].join('|')})`;
  const larger = `\\d{${whole.length + 1}}|${sameLength}`;
  const equal = fraction ? `${upTo(Infinity)}0*$` : `${whole}([.]0*)?$`;
  const largerOrEqual = `${larger}|${equal}`;
  if (bound >= 0) return patternLanguage(languages, `^(${orEqual ? largerOrEqual : larger})`);
  // Of a negative bound, a numeral is above unless it is negative and of a larger size.
  return patternLanguage(languages, `^(?!-(${orEqual ? larger : largerOrEqual}))`);
}

/** The pattern for what follows a number's whole part: exactly this many decimals, or by default any few. */
function decimalsPattern(places: number | undefined): string {
  if (places === undefined) return '([.]\\d{1,12})?';
  return places === 0 ? '' : `[.]\\d{${places}}`;
}

export async function numberRules(name: string, whole: boolean, limits: NumberLimits) {
  const languages = new Languages();
  const { minimum, maximum, exclusiveMinimum, exclusiveMaximum, multipleOf } = limits;
  // With as many decimals as the step has, the digits of a multiple are a multiple of the step's digits.
  const step = multipleOf === undefined ? undefined : digitsOf(multipleOf);
  const places = step?.[1].length;
  const decimals = whole ? '' : decimalsPattern(places);
  // No numeral of 16 digits passes a bound that is further out.
  const counts = (bound?: number): bound is number => bound !== undefined && Math.abs(bound) < 1e16;
  const atLeast = async (bound: number | undefined, inclusive: boolean) =>
    counts(bound) ? above(languages, bound, inclusive) : languages.anything;
  const atMost = async (bound: number | undefined, inclusive: boolean) =>
    counts(bound) ? languages.not(await above(languages, bound, !inclusive)) : languages.anything;
  const language = languages.and([
    await patternLanguage(languages, `^(?!-[0.]*$)-?(0|[1-9]\\d{0,15})${decimals}$`),
    step && !(whole && places) ? languages.multiples(Number(step.join(''))) : languages.anything,
    await atLeast(minimum, true),
    await atLeast(exclusiveMinimum, false),
    await atMost(maximum, true),
    await atMost(exclusiveMaximum, false),
  ]);
  return rulesOf(await languages.automaton(language), name, '""');
}
