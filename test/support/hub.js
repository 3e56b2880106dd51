// A hub on loopback. Before each test it is emptied, and so are our cache and other tools' folders.
const { createHash } = require('node:crypto');
const { once } = require('node:events');
const { readdirSync } = require('node:fs');
const { createServer } = require('node:http');
const { pull: pullFrom } = require('../../dist/source/pull.js');
const { cleanups, scratch } = require('./fixtures.js');

/**
 * It serves `files` as `repository` at `revision`. `meddle` sends a file's bytes in its place, and `intercept` answers
 * a request in its place by returning something.
 */
const hub = {};

const sha256 = (bytes) => createHash('sha256').update(bytes).digest('hex');

function listing([path, bytes]) {
  const oid = createHash('sha1').update(`blob ${bytes.length}\0`).update(bytes).digest('hex');
  return {
    type: 'file',
    path,
    size: bytes.length,
    oid,
    lfs: path.endsWith('.json') ? undefined : { oid: sha256(bytes) },
  };
}

function serve(request, response) {
  hub.requests.push({ url: request.url, ...request.headers });
  if (hub.intercept?.(request, response)) return;
  const [, repository, revision, path] =
    /^(?:\/api\/models)?\/(.+?)\/(?:tree|resolve)\/([^/?]+)\/?([^?]*)/.exec(request.url);
  if (repository !== hub.repository) return response.writeHead(404).end();
  if (decodeURIComponent(revision) !== hub.revision)
    return response.writeHead(404, { 'x-error-code': 'RevisionNotFound' }).end();
  if (!path) return response.end(JSON.stringify(Object.entries(hub.files).map(listing)));
  const range = !hub.ignoresRanges && /(\d+)-(\d+)/.exec(request.headers.range);
  const bytes = hub.files[decodeURIComponent(path)].subarray(...(range ? [+range[1], +range[2] + 1] : []));
  response.writeHead(range ? 206 : 200, { 'content-length': bytes.length, connection: 'close' });
  return hub.meddle ? hub.meddle(response, bytes) : response.end(bytes);
}

async function listen(server) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cleanups.push(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

beforeAll(async () => {
  hub.url = await listen(createServer(serve));
});

beforeEach(() => {
  for (const name of Object.keys(process.env))
    if (/^(HF|HUGGING)|_proxy$/i.test(name)) delete process.env[name];
  for (const name of ['HF_HOME', 'LLAMA_CACHE', 'LMSTUDIO_HOME', 'OLLAMA_MODELS'])
    process.env[name] = scratch(name);
  process.env.HF_ENDPOINT = hub.url;
  Object.assign(hub, {
    repository: 'me/model',
    revision: 'main',
    files: {},
    requests: [],
    meddle: undefined,
    intercept: undefined,
    ignoresRanges: false,
    cacheDir: scratch('кэш 日本'),
  });
});

const pull = (source = 'hf:me/model', options = {}) =>
  pullFrom(source, { cacheDir: hub.cacheDir, ...options });
const downloads = () => hub.requests.filter(({ url }) => url.includes('/resolve/'));
const storedModels = () =>
  readdirSync(hub.cacheDir, { recursive: true }).filter((name) => name.endsWith('.gguf'));

module.exports = { downloads, hub, listen, pull, sha256, storedModels };
