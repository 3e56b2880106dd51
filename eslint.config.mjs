import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import typescript from 'typescript-eslint';

/** A folder of lib/ may import only from the rows below its own. The CLI also starts the server. */
const LAYERS = [
  ['cli'],
  ['server'],
  ['eval'],
  ['model'],
  ['source'],
  ['calibration'],
  ['vector'],
  ['stance'],
  ['chat'],
  ['engine'],
  ['method', 'native'],
  ['io'],
];

const oneWayImports = LAYERS.slice(1).flatMap((row, i) =>
  row.map((folder) => {
    const forbidden = [...LAYERS.slice(0, i + 2).flat(), 'index.js'].filter((other) => other !== folder);
    const pattern = {
      regex: `^(\\.\\./)+(${forbidden.join('|')})(/|$)`,
      message: 'Imports point one way: see docs/architecture.md.',
    };
    return {
      files: [`lib/${folder}/**`],
      rules: { 'no-restricted-imports': ['error', { patterns: [pattern] }] },
    };
  }),
);

export default defineConfig(
  { ignores: ['dist', 'build', '.build', 'vendor', 'examples/*/dist'] },
  js.configs.recommended,
  { languageOptions: { globals: globals.node } },
  {
    ignores: ['test/**'],
    rules: { 'no-nested-ternary': 'error', 'no-sequences': ['error', { allowInParentheses: false }] },
  },
  { files: ['test/**'], languageOptions: { globals: globals.jest } },
  {
    files: ['pages/**', 'examples/electron/{page,preload}.js', 'test/{eval,*-page}.test.js'],
    languageOptions: { globals: globals.browser },
  },
  {
    files: ['lib/**/*.ts'],
    extends: [typescript.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    // A job is an async generator whether or not it awaits.
    rules: { '@typescript-eslint/require-await': 'off' },
  },
  oneWayImports,
);
