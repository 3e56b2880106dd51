// Starts the model's process and a sandboxed window, and gives each one end of a channel.
const { join } = require('node:path');
const { app, BrowserWindow, dialog, MessageChannelMain, utilityProcess } = require('electron');

void app.whenReady().then(async () => {
  const assets = join(app.isPackaged ? process.resourcesPath : __dirname, 'assets');
  const worker = utilityProcess.fork(join(__dirname, 'worker.js'), [assets], { serviceName: 'Model' });
  worker.on(
    'exit',
    (code) =>
      code !== 0 && dialog.showErrorBox('The model has stopped', `Its process ended with code ${code}.`),
  );
  app.on('before-quit', () => worker.removeAllListeners('exit'));

  const window = new BrowserWindow({
    webPreferences: { sandbox: true, contextIsolation: true, preload: join(__dirname, 'preload.js') },
  });
  window.webContents.setWindowOpenHandler(() => ({ action: 'deny' }));
  window.webContents.on('will-navigate', (event) => event.preventDefault());
  // A reloaded page gets a new channel.
  window.webContents.on('did-finish-load', () => {
    const { port1, port2 } = new MessageChannelMain();
    worker.postMessage(null, [port1]);
    window.webContents.postMessage('port', null, [port2]);
  });
  await window.loadFile('page.html');
});

app.on('window-all-closed', () => app.quit());
