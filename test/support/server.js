const { serve } = require('../../dist/server/server.js');
const { cleanups } = require('./fixtures.js');

/** A server on a free port of loopback. `post` gives the response to a chat request, or to one at `path`. */
async function listen(model, options = {}, vectors = undefined) {
  const server = await serve(model, { port: 0, ...options }, vectors);
  cleanups.unshift(() => server.close());
  const post = (body, { path = '/v1/chat/completions', ...init } = {}) =>
    fetch(server.url + path, {
      method: 'POST',
      body: typeof body === 'string' ? body : JSON.stringify(body),
      ...init,
    });
  async function metric(name) {
    const lines = (await (await fetch(`${server.url}/metrics`)).text()).split('\n');
    return Number(lines.find((line) => line.startsWith(`molace_${name} `))?.split(' ')[1] ?? 0);
  }
  return { ...server, post, metric };
}

const asking = (content, fields = {}) => ({ model: 'any', messages: [{ role: 'user', content }], ...fields });

async function collect(stream) {
  const chunks = [];
  for await (const chunk of stream) chunks.push(chunk);
  return chunks;
}

async function eventually(holds) {
  while (!(await holds())) await new Promise((resolve) => setTimeout(resolve, 5));
}

module.exports = { asking, collect, eventually, listen };
