const { spawn } = require('node:child_process');
const { once } = require('node:events');
const { connect, createServer } = require('node:net');
const { join } = require('node:path');
const { setTimeout } = require('node:timers/promises');

const HOST = '127.0.0.1';

async function freePort() {
  const server = createServer().listen(0, HOST);
  await once(server, 'listening');
  const { port } = server.address();
  await once(server.close(), 'close');
  return port;
}

function isListening(port) {
  const socket = connect(port, HOST);
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** An RPC worker on this machine's CPU, once it is listening. The caller must kill the child. */
async function startWorker() {
  const port = await freePort();
  const args = ['worker', '--port', String(port), '--backend', 'cpu', '--threads', '1'];
  const child = spawn(process.execPath, [join(__dirname, '../../dist/cli/main.js'), ...args], {
    stdio: 'ignore',
  });
  while (!(await isListening(port))) {
    if (child.exitCode !== null || child.signalCode) throw new Error('The RPC worker did not start.');
    await setTimeout(100);
  }
  return { child, endpoint: `${HOST}:${port}` };
}

module.exports = { startWorker };
