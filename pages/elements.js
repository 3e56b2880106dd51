// Both pages build their elements with these, so text from a user or a model is only ever set as text.

export const byId = (id) => document.getElementById(id);

/** A child that is false, undefined or empty is left out. */
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export const note = (...content) => element('p', { className: 'quiet' }, ...content);

export const button = (label, onclick) => element('button', { type: 'button', onclick }, label);

const SPEAKERS = { system: 'System', user: 'User', assistant: 'Model', tool: 'Tool' };

/** A message's `content` is text, or a list of texts and elements. */
export const transcript = (messages) =>
  element(
    'dl',
    { className: 'transcript' },
    ...messages.flatMap(({ role, speaker = SPEAKERS[role], content }) => [
      element('dt', {}, speaker),
      element('dd', { className: 'said' }, ...[content].flat()),
    ]),
  );

/** Each pair is a term and what stands beside it. */
export const definitions = (pairs) => transcript(pairs.map(([speaker, content]) => ({ speaker, content })));
