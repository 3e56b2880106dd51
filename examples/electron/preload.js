// The page gets the port to the model's process, and nothing else of Electron's.
require('electron').ipcRenderer.on('port', ({ ports }) => window.postMessage('port', '*', ports));
