// Preloaded with `node -r`, this gives a forked script what Electron gives a utility process: a parent port that
// hands over one MessagePort. That port's other end is the channel to Node's parent.
const { EventEmitter } = require('node:events');

const port = Object.assign(new EventEmitter(), {
  postMessage: (data) => process.send(data),
  start: () =>
    process
      .on('message', (data) => port.emit('message', { data }))
      .on('disconnect', () => port.emit('close')),
});
process.parentPort = new EventEmitter().once('newListener', () =>
  setImmediate(() => process.parentPort.emit('message', { ports: [port] })),
);
