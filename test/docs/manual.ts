// Reads the manual's code blocks. A block that starts with `// NAME` is that file, and a console block is commands
// with what they print. Words after a fence's language are flags for the tests.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { globSync } from 'tinyglobby';
import { expect } from 'vitest';
import { root } from '../support/files.ts';

export const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  'state/README.md',
  ...globSync('docs/{,reference/}*.md', { cwd: root }).sort(),
];

export const textOf = (page: string) => readFileSync(join(root, page), 'utf8');

export const blocksOf = (page: string) =>
  Array.from(textOf(page).matchAll(/^```(.*)\n([^]*?)^```$/gm), ([, info, text]) => {
    const [language, ...flags] = info.split(' ');
    return { language, flags, text };
  });

export function fileNameOf({ text }) {
  expect(text).toMatch(/^\/\/ \S+\n/);
  return text.slice(3, text.indexOf('\n'));
}

export const stepsOf = ({ text }) =>
  text
    .split(/^\$ /m)
    .slice(1)
    .map((step) => {
      const [command, ...shown] = step.trimEnd().split('\n');
      return { command, shown };
    });

/** A line of `...` stands for any lines, and a time such as `in 0.25 s` for any time. */
export function patternOf(shown: string[], { anyNumbers = false } = {}) {
  const lines = shown.map((line) => {
    if (line === '...') return '(.*\n)*';
    const exact = line.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&');
    const timeless = exact.replace(/ in \d+\\\.\d+ s( \\\(\S+ rows\/s\\\))?/, ' in .* s( \\(.*\\))?');
    return `${anyNumbers ? timeless.replace(/\d+(,\d{3})*/g, '[\\d,]+').replace(/ +/g, ' +') : timeless}\n`;
  });
  return new RegExp(`^${lines.join('')}$`);
}
