// Fetches a model and calibrates it, so that the packaged app needs no network, no wait and no writable folder.
const { copyFile, mkdir } = require('node:fs/promises');
const { join } = require('node:path');
const { loadModel } = require('molace-cpp');

async function main() {
  const assets = join(__dirname, 'assets');
  console.error('Fetching and calibrating the model. This takes a few minutes, once.');
  const model = await loadModel(process.argv[2] ?? 'hf:HuggingFaceTB/SmolLM2-1.7B-Instruct');
  await mkdir(assets, { recursive: true });
  await copyFile(model.info.path, join(assets, 'model.gguf'));
  await (await model.calibrate()).save(join(assets, 'vector.gguf'));
  await model.dispose();
}

void main();
