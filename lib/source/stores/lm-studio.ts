// LM Studio keeps a model in PUBLISHER/MODEL/FILE.gguf, under the names that it has on the hub.
import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { filesByPath, namesIn, readJson, readTrimmed, type RepositoryCopy } from './files.js';

async function modelsFolder(): Promise<string> {
  const older = join(homedir(), '.cache/lm-studio');
  const home =
    process.env.LMSTUDIO_HOME ||
    (await readTrimmed(join(homedir(), '.lmstudio-home-pointer'))) ||
    (existsSync(older) ? older : join(homedir(), '.lmstudio'));
  const settings = await readJson(join(home, 'settings.json'), z.object({ downloadsFolder: z.string() }));
  return settings?.downloadsFolder || join(home, 'models');
}

export async function lmStudioCopies(): Promise<RepositoryCopy[]> {
  const root = await modelsFolder();
  const copies: RepositoryCopy[] = [];
  for (const publisher of await namesIn(root)) {
    for (const model of await namesIn(join(root, publisher))) {
      const files = await filesByPath(join(root, publisher, model), 3);
      copies.push({ store: 'lm-studio', repository: `${publisher}/${model}`, revisions: ['main'], files });
    }
  }
  return copies;
}
