// Writes an input's files, and then the right results to expected.json. The same arguments give the same bytes.
// Usage: node test/bench/generators/generate.mjs INPUT DIR [SCALE]
import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { writeKeys } from './keys.mjs';
import { writeShapes, writeShapesShuffled } from './shapes.mjs';
import { writeWindows, writeWindowsCsv } from './windows.mjs';
import { writeWords } from './words.mjs';

const INPUTS = {
  words: writeWords,
  windows: writeWindows,
  'windows-csv': writeWindowsCsv,
  keys: writeKeys,
  shapes: writeShapes,
  'shapes-shuffled': writeShapesShuffled,
  // Loaded only when wanted, since that would move the others' random numbers on.
  nexmark: async (dir, scale) => (await import('./nexmark.mjs')).writeNexmark(dir, scale),
};

const [name, dir, scale = '1'] = process.argv.slice(2);
if (!Object.hasOwn(INPUTS, name) || !dir || !(Number(scale) > 0)) {
  console.error(`Usage: node generate.mjs ${Object.keys(INPUTS).join('|')} DIR [SCALE]`);
  process.exit(2);
}
mkdirSync(dir, { recursive: true });
const expected = await INPUTS[name](resolve(dir), Number(scale));
writeFileSync(join(dir, 'expected.json'), `${JSON.stringify(expected)}\n`);
