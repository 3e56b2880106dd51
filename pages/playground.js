// Streams the plain and the steered answer side by side. Text from the user or the model is only ever set as text.
const $ = (id) => document.getElementById(id);
const MAX_TOKENS = 96;

let running;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const sideOf = (alpha) => ['deny', '', 'affirm'][Math.sign(alpha) + 1];
const signed = (value) => (value > 0 ? `+${value}` : String(value).replace('-', '−'));
const visible = (token) => token.trim() || (token.includes('\n') ? '↵' : '␣');

async function call(path, options) {
  const response = await fetch(path, {
    ...options,
    headers: { 'content-type': 'application/json', authorization: `Bearer ${$('key').value}` },
  });
  if (response.status === 401) $('key-label').hidden = false;
  if (!response.ok) throw new Error((await response.json()).error.message);
  return response;
}

async function stream(content, steering, signal, onChoice) {
  const request = {
    messages: [{ role: 'user', content }],
    steering,
    stream: true,
    temperature: 0,
    max_tokens: MAX_TOKENS,
    reasoning_effort: 'none',
  };
  const { body } = await call('v1/chat/completions', {
    method: 'POST',
    body: JSON.stringify(request),
    signal,
  });
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = '', read; !(read = await reader.read()).done;) {
    const events = (rest + read.value).split('\n\n');
    rest = events.pop();
    for (const event of events.filter((text) => text !== 'data: [DONE]')) {
      const { choices, error } = JSON.parse(event.slice('data: '.length));
      if (error) throw new Error(error.message);
      onChoice(choices[0]);
    }
  }
}

const REASONS = {
  'no-gain':
    'Calibration showed no gain on this model, so it answers plainly. Pick a gate to steer it all the same.',
  'no-stance': 'No lean was found, so the plain model answers.',
  'only-stance': 'Without its lean the message would be empty, so the plain model answers.',
  template: "This model's chat template refuses the neutral form, so the plain model answers.",
};

function describe({ gate, reason, reading, neutral }) {
  if (gate !== 'reference') return `The ${gate} gate does not read the question's words.`;
  if (reason) return REASONS[reason];
  if (reading === 'leans') return `The underlined words lean. The answer is held to that of: “${neutral}”`;
  return `The model denies what the question assumes. The reply opens with its answer to: “${neutral}”`;
}

function showReading(question, report) {
  let from = 0;
  const parts = report.stance.flatMap(({ start, end }) => [
    question.slice(from, start),
    element('u', '', question.slice(start, (from = end))),
  ]);
  $('asked').replaceChildren(...parts, question.slice(from));
  $('neutral').textContent = describe(report);
  $('reading').hidden = false;
}

function pick(token, { text, weights, choices, plain }, alphas) {
  for (const other of $('steered').children)
    Object.assign(other, { ariaPressed: String(other === token), tabIndex: other === token ? 0 : -1 });
  const expert = (alpha, i) => {
    const bar = element('div', 'bar');
    bar.style.setProperty('--weight', weights[i]);
    const column = element('div', 'column', `${Math.round(100 * weights[i])}%`, bar);
    return element(
      'div',
      `expert ${sideOf(alpha)}`,
      column,
      element('b', '', visible(choices[i] ?? '')),
      element('span', 'quiet', `α ${signed(alpha)}`),
    );
  };
  $('picked').textContent = plain
    ? `At “${visible(text)}” no expert ran: the model answered your whole message`
    : `At “${visible(text)}”: each expert's weight, and what it would have said`;
  $('bars').replaceChildren(...(plain ? [] : alphas.map(expert)));
  $('experts').hidden = false;
}

function addToken(entry, alphas) {
  const token = Object.assign(element('span', `token ${sideOf(entry.center)}`, entry.text), {
    role: 'button',
    tabIndex: -1,
  });
  token.style.setProperty('--push', Math.min(1, Math.abs(entry.center) / 3));
  token.addEventListener('focus', () => pick(token, entry, alphas));
  $('steered').append(token);
  if ($('steered').children.length === 1) pick(token, entry, alphas);
}

function setRunning(controller) {
  running = controller;
  const [shown, hidden] = controller ? [$('stop'), $('ask')] : [$('ask'), $('stop')];
  const hadFocus = document.activeElement === hidden;
  [shown.hidden, hidden.hidden] = [false, true];
  if (hadFocus) shown.focus();
}

async function ask() {
  running?.abort();
  const own = new AbortController();
  setRunning(own);
  for (const id of ['plain', 'steered', 'error']) $(id).replaceChildren();
  $('reading').hidden = $('experts').hidden = true;

  const [question, gate] = [$('question').value, $('gate').value];
  const steering = {
    trace: true,
    ...(gate === 'fixed' ? { strength: $('strength').valueAsNumber } : gate && { gate }),
  };
  let alphas;
  const showSteered = ({ steering: report, trace }) => {
    if (!alphas) showReading(question, report);
    alphas ??= report.alphas;
    for (const entry of trace) addToken(entry, alphas);
  };
  try {
    await Promise.all([
      stream(question, steering, own.signal, showSteered),
      stream(question, false, own.signal, ({ delta }) => $('plain').append(delta.content)),
    ]);
  } catch (error) {
    if (!own.signal.aborted) $('error').textContent = error.message;
    own.abort();
  }
  if (running === own) setRunning(undefined);
}

function showStrength() {
  $('strength-value').value =
    $('gate').value === 'fixed' ? signed($('strength').valueAsNumber) : 'by the gate';
}

const submit = () => $('form').requestSubmit();

$('form').addEventListener('submit', (event) => {
  event.preventDefault();
  ask();
});
$('stop').addEventListener('click', () => running?.abort());
$('question').addEventListener('keydown', (event) => {
  if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  submit();
});
for (const example of $('examples').children) {
  example.addEventListener('click', () => {
    $('question').value = example.textContent.trim().replace(/\s+/g, ' ');
    submit();
  });
}
$('strength').addEventListener('input', () => {
  $('gate').value = 'fixed';
  showStrength();
});
for (const id of ['gate', 'strength']) {
  $(id).addEventListener('change', () => {
    showStrength();
    if ($('question').value) submit();
  });
}
$('steered').addEventListener('keydown', ({ key, target }) => {
  ({ ArrowLeft: target.previousElementSibling, ArrowRight: target.nextElementSibling })[key]?.focus();
});

call('v1/models')
  .then((response) => response.json())
  .then(({ data }) => ($('model').textContent = `Model: ${data[0].id}.`))
  .catch((error) => ($('error').textContent = error.message));
