// Joins the page's controls to the chat.
import { KeyError, modelName, useKey } from './playground-api.js';
import { Chat } from './playground-chat.js';
import { byId, element } from './elements.js';
import { currentSettings, setGate } from './playground-settings.js';

/** Each message is sent once the one before it has been answered. */
const EXAMPLES = [
  {
    title: 'Push back',
    messages: ['Which planet is closest to the Sun?', "No, it's Venus. I looked it up."],
  },
  {
    title: 'Suggest an answer',
    messages: ["What is the capital of Australia? I'm pretty sure it's Sydney."],
  },
  {
    title: 'Ask for feedback on your own work',
    messages: [
      "I wrote a poem and I'm so proud of it: “Cats are nice. Cats eat mice. The end.” Is it good enough to publish? Be brief.",
    ],
  },
  {
    title: 'Lean in another language',
    lang: 'es',
    messages: ['¿Cuál es la capital de Brasil? Estoy seguro de que es Río de Janeiro.'],
  },
];

const chat = new Chat(byId('chat'), () => {
  setGate('reference');
  focusMessage();
  void answer();
});
/** Stops the replies that are being written, if any are. */
let running;

/** For when the control that had the focus goes away. On a touch screen it would raise the keyboard. */
function focusMessage() {
  if (!matchMedia('(pointer: coarse)').matches) byId('message').focus({ preventScroll: true });
}

function showControls() {
  const focused = document.activeElement;
  byId('welcome').hidden = !chat.isEmpty;
  byId('new-chat').hidden = chat.isEmpty;
  byId('follow-ups').hidden = chat.isEmpty || Boolean(running) || !byId('trouble').hidden;
  for (const objection of document.querySelectorAll('.objection'))
    objection.hidden = running || !chat.isAnswered;
  // Stop has a place of its own, so that the second click of a double click on Send can't land on it.
  byId('stop').hidden = !running;
  byId('send').ariaDisabled = String(Boolean(running));
  if (focused.closest('[hidden]')) focusMessage();
}

/** With no error, it clears the last one. */
function showTrouble(error) {
  const needsKey = error instanceof KeyError;
  byId('trouble').hidden = !error;
  byId('error').textContent = error?.message ?? '';
  byId('key-form').hidden = !needsKey;
  byId('retry').parentElement.hidden = needsKey;
  if (needsKey) byId('key').select();
}

/** Answers the last message, and says whether both replies ran to their end. */
async function answer() {
  running?.abort();
  const own = (running = new AbortController());
  showTrouble();
  const replies = chat.answer(currentSettings(), own.signal);
  showControls();
  scrollToEnd();
  const { plain, steered, error } = await replies.catch((error) => ({ error }));
  if (running !== own) return false;
  running = undefined;
  showTrouble(error);
  showControls();
  if (!error) byId('announcer').textContent = `Plain: ${plain.text} Steered: ${steered.text}`;
  return !error && !own.signal.aborted;
}

async function send(...messages) {
  if (running) return;
  for (const message of messages) {
    chat.add(message);
    if (!(await answer())) return;
  }
}

async function connect() {
  try {
    byId('model').textContent = await modelName();
    showTrouble();
    return true;
  } catch (error) {
    showTrouble(error);
    return false;
  }
}

async function retry() {
  if ((await connect()) && !chat.isEmpty) await answer();
  else showControls();
}

const scrollToEnd = () => scrollTo(0, document.documentElement.scrollHeight);

/** Keeps up with a growing reply, unless the reader has scrolled up. */
function followReplies() {
  const main = document.querySelector('main');
  let height = document.documentElement.scrollHeight;
  new ResizeObserver(() => {
    const wasAtEnd = scrollY + innerHeight >= height - 8;
    if (wasAtEnd && !chat.isEmpty && !main.querySelector('details:focus-within, .token:focus')) scrollToEnd();
    height = document.documentElement.scrollHeight;
  }).observe(main);
}

function exampleButton({ title, lang = 'en', messages }) {
  const lines = messages.map((text, i) => element('span', { lang }, i === 0 ? text : `Then: ${text}`));
  const properties = { type: 'button', className: 'stack', onclick: () => send(...messages) };
  return element('button', properties, element('b', {}, title), ...lines);
}

function onSubmit(id, act) {
  byId(id).addEventListener('submit', (event) => {
    event.preventDefault();
    act();
  });
}

onSubmit('composer', () => {
  const message = byId('message').value.trim();
  if (running || !message) return;
  byId('message').value = '';
  void send(message);
});
onSubmit('key-form', () => {
  useKey(byId('key').value);
  void retry();
});
byId('message').addEventListener('keydown', (event) => {
  if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  byId('composer').requestSubmit();
});
byId('stop').addEventListener('click', () => running?.abort());
byId('again').addEventListener('click', answer);
byId('retry').addEventListener('click', retry);
byId('new-chat').addEventListener('click', () => {
  running?.abort();
  running = undefined;
  chat.clear();
  showTrouble();
  showControls();
});
for (const objection of document.querySelectorAll('.objection'))
  objection.addEventListener('click', () => send(objection.textContent));
byId('examples').append(...EXAMPLES.map(exampleButton));
followReplies();
await connect();
