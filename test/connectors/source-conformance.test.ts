import { appendFileSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pushSource, readCsv, readJsonl, readLines } from 'leister';
import { readParquet } from 'leister/parquet';
import { checkSource } from 'leister/testing';
import { expect, test } from 'vitest';
import { jsonl, tempDir } from '../support/files.ts';
import { written } from './files/parquet/files.ts';

const lines = (rows) => rows.map(({ id }) => `${id}\n`).join('');

/** `put` is given the folder, the rows, and how many lots have come before. */
const FILES = {
  readJsonl: {
    source: (dir) => readJsonl(join(dir, '*')),
    put: (dir, rows, lot) => appendFileSync(join(dir, `${lot % 2}.jsonl`), jsonl(rows)),
  },
  'readJsonl in sequence': {
    source: (dir) => readJsonl(join(dir, '*'), { sequence: 'name' }),
    put: (dir, rows, lot) => writeFileSync(join(dir, `${lot}.jsonl`), jsonl(rows)),
  },
  readLines: {
    source: (dir) => readLines(join(dir, 'in.txt')),
    put: (dir, rows) => appendFileSync(join(dir, 'in.txt'), lines(rows)),
    pick: (line) => ({ id: Number(line) }),
  },
  readCsv: {
    source: (dir) => readCsv(join(dir, 'in.csv'), { columns: { id: 'number' } }),
    put: (dir, rows, lot) => appendFileSync(join(dir, 'in.csv'), (lot === 0 ? 'id\n' : '') + lines(rows)),
  },
  readParquet: {
    source: (dir) => readParquet(join(dir, '*')),
    put: async (dir, rows, lot) =>
      writeFileSync(join(dir, `${lot}.parquet`), await written({ id: 'number' }, rows)),
  },
};

test.for(Object.entries<any>(FILES))('%s keeps the contract', async ([, { source, put, pick }]) => {
  const newInput = () => {
    const dir = tempDir();
    let lots = 0;
    return {
      source: () => source(dir),
      add: (rows) => put(dir, rows, lots++),
      contents: () => readdirSync(dir),
    };
  };
  const { skipped } = await checkSource(newInput, { pick });
  expect(skipped.filter(({ rule }) => rule !== 'wait')).toEqual([]);
});

test.for([{}, { retain: '1d' }])('pushSource(%j) keeps all that it can by its nature', async (options) => {
  const { skipped } = await checkSource(() => {
    const source = pushSource(options);
    // A push resolves only when it is committed.
    return { source: () => source, add: (rows) => void source.push(rows).catch(() => {}) };
  });
  expect(skipped.map(({ rule }) => rule)).toEqual(['resume', 'rewind']);
});
