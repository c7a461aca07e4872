import js from '@eslint/js';
import globals from 'globals';
import typescript from 'typescript-eslint';

export default [
  { ignores: ['build/', '**/dist/'] },
  js.configs.recommended,
  ...typescript.configs.strict.map((config) => ({ ...config, files: ['**/*.ts'] })),
  { files: ['src/pages/*.js'], languageOptions: { globals: globals.browser } },
  { ignores: ['src/pages/*.js'], languageOptions: { globals: globals.node } },
];
