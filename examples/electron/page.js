// Sends questions over the port that the preload script hands in, and shows the reply as text.
window.addEventListener('message', ({ source, data, ports: [port] }) => {
  if (source !== window || data !== 'port') return;
  const [form] = document.forms;
  const [input] = document.getElementsByTagName('input');
  const [ask, stop] = document.getElementsByTagName('button');
  const [output] = document.getElementsByTagName('output');
  const [status] = document.getElementsByTagName('p');
  let asked = 0;

  port.onmessage = (
    /** @type {MessageEvent<import('./worker.js').Response>} */ { data: { id, text, end, error } },
  ) => {
    if (id !== asked) return;
    if (text) return output.append(text);
    status.textContent = error ?? (end === 'stopped' ? 'Stopped.' : '');
    stop.disabled = true;
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    output.replaceChildren();
    status.textContent = 'Writing…';
    stop.disabled = false;
    port.postMessage({ id: ++asked, question: input.value });
  };
  stop.onclick = () => port.postMessage(null);
  ask.disabled = false;
});
