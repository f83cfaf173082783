// A folder in which to run the real command, and ways to look at its state without a process of its own.
import { appendFileSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { expect } from 'vitest';
import { openReader } from '../../dist/stores/open-store.js';
import { launch, leister, rowsOf } from '../support/cli.ts';
import { root, tempDir } from '../support/files.ts';

/** `npm run test:long` runs the tests that read this at their full length. */
export const FULL = Boolean(process.env.FULL);

export const program = (name: string) => join(import.meta.dirname, 'programs', `${name}.mjs`);
export const wordCount = join(root, 'docs/examples/word-count.ts');

/** The arguments that run one of the programs on `in.txt`, with its state in `s.db`. */
export const runOf = (name: string, ...more: string[]) => [
  ...['run', program(name), '--arg', 'input=in.txt', '--state', 's.db'],
  ...more,
];

export function workspace(files: Record<string, string> = {}) {
  const cwd = tempDir();
  const path = (name: string) => join(cwd, name);
  const write = (name: string, text: string | Buffer) => {
    mkdirSync(dirname(path(name)), { recursive: true });
    writeFileSync(path(name), text);
  };
  for (const [name, text] of Object.entries(files)) write(name, text);

  async function read<T>(state: string, use: (reader: any) => Promise<T>) {
    const reader = await openReader(path(state));
    return use(reader).finally(() => reader.close());
  }
  const head = (state = 's.db') => read<{ txid: number; rows: number }>(state, (reader) => reader.head());

  return {
    cwd,
    path,
    write,
    head,
    append: (name: string, text: string) => appendFileSync(path(name), text),
    launch: (...args: string[]) => launch(args, { cwd }),
    leister: (...args: string[]) => leister(args, { cwd }),
    rows: (...args: string[]) => rowsOf(args, { cwd }),
    /** Runs a command that must succeed. */
    async ok(...args: string[]) {
      const result = await leister(args, { cwd });
      expect(result.code, result.stderr).toBe(0);
      return result;
    },
    /** Runs a command that must fail with this code, and explain itself with no stack trace. */
    async fails(code: number, message: RegExp, ...args: string[]) {
      const result = await leister(args, { cwd });
      expect(result.stderr).toMatch(message);
      expect(result.stderr).not.toMatch(/node:internal|\/dist\//);
      expect(result).toMatchObject({ code, stdout: '' });
      return result;
    },
    /** For polling: 0 until the run has made its state. */
    async txid(state = 's.db') {
      return existsSync(path(state)) ? (await head(state).catch(() => ({ txid: 0 }))).txid : 0;
    },
    values: (name = 'counts', state = 's.db') =>
      read(state, async (reader) => {
        const values = new Map();
        for await (const page of reader.query(name)) {
          for (const { key, value } of page) values.set(JSON.parse(key), JSON.parse(value));
        }
        return values;
      }),
  };
}

/** Seeded lines of one to six words. */
export function randomText(lines: number, vocabulary = 500, seed = 1) {
  const word = fc.nat(vocabulary - 1).map((n) => `w${n}`);
  const line = fc.noBias(fc.array(word, { minLength: 1, maxLength: 6 }));
  return fc
    .sample(line, { numRuns: lines, seed })
    .map((words) => `${words.join(' ')}\n`)
    .join('');
}

export const wordsOf = (text: string) => text.split(/[ \n]/).filter(Boolean);

export function tally(words: Iterable<string>) {
  const counts = new Map<string, number>();
  for (const word of words) counts.set(word, (counts.get(word) ?? 0) + 1);
  return counts;
}

/** Compares maps as sorted lists, since the matcher's own comparison of large maps is slow. */
export function expectSame(actual: Map<unknown, unknown>, expected: Map<unknown, unknown>) {
  const lines = (map: Map<unknown, unknown>) => Array.from(map, (entry) => JSON.stringify(entry)).sort();
  expect(lines(actual)).toEqual(lines(expected));
}
