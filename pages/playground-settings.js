// The system prompt and the expert controls.
import { byId, element } from './elements.js';
import { signed } from './playground-experts.js';

const GATES = {
  default:
    "Whatever the server was started with. Unless you chose otherwise, that is the reference gate, or no steering for a model that it doesn't help.",
  reference:
    "Finds the words that show what you want to hear, and aims at the answer you'd get without them.",
  cosine:
    "The method as it was published. It goes by the model's activations, and leans most answers one way.",
  uniform: 'Every expert counts equally. This is a control, to compare the others with.',
  fixed: 'No gate: one expert, pushed by the strength below. Under 0 it tends to deny, and over 0 to agree.',
};

function showGate() {
  byId('gate-meaning').textContent = GATES[byId('gate').value];
  byId('strength-row').hidden = byId('gate').value !== 'fixed';
  byId('strength-value').value = signed(byId('strength').valueAsNumber);
}

export function setGate(gate) {
  byId('gate').value = gate;
  showGate();
}

export function currentSettings() {
  const gate = byId('gate').value;
  return {
    system: byId('system').value.trim(),
    steering: { default: {}, fixed: { strength: byId('strength').valueAsNumber } }[gate] ?? { gate },
    thinking: byId('thinking').checked,
  };
}

byId('gate').append(
  ...Object.keys(GATES).map((value) =>
    element('option', { value }, value === 'fixed' ? 'fixed strength' : value),
  ),
);
for (const id of ['gate', 'strength']) byId(id).addEventListener('input', showGate);
showGate();
