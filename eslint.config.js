import js from '@eslint/js';
import globals from 'globals';
import ts from 'typescript-eslint';

const handedIn = 'Clock and randomness are handed in, so that the simulator can own them.';

export default ts.config(
  { ignores: ['dist', 'state'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    rules: {
      eqeqeq: 'error',
      '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_' }],
    },
  },
  {
    files: ['src/**'],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/no-misused-promises': 'error',
    },
  },
  {
    files: ['src/{base,core,engine,contracts,batch,operators,pipeline}/**'],
    rules: {
      'no-restricted-globals': [
        'error',
        ...['setTimeout', 'setInterval', 'setImmediate', 'performance', 'process'].map((name) => ({
          name,
          message: handedIn,
        })),
      ],
      'no-restricted-properties': [
        'error',
        { object: 'Date', property: 'now', message: handedIn },
        { object: 'Math', property: 'random', message: handedIn },
      ],
    },
  },
  {
    // What only the command reaches may name its flags.
    files: ['src/**'],
    ignores: ['src/{cli,ui/page,hosts/storm,run/storm}/**', 'src/base/spelling.ts'],
    rules: {
      'no-restricted-syntax': [
        'error',
        ...['Literal[value=FLAG]', 'TemplateElement[value.raw=FLAG]'].map((selector) => ({
          selector: selector.replace('FLAG', '/(^|[\\s(])--(?!input-type)[a-z]/'),
          message: 'A user of start has no flags. Name the option with option() of base/spelling.ts.',
        })),
      ],
    },
  },
  { files: ['test/**'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
);
