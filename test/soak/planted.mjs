// Tests the test kit: plants one fault at a time in a copy of the built engine, and requires the kit to find it.
// Usage: npm run planted [-- PART_OF_A_NAME]
import { spawnSync } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const STORE = 'stores/sqlite/store.js';
const STAGED = 'return { ...rest, bulk: toBulk(entries, timers) };';

/** That part of a write set goes into the store as it is staged, ahead of the commit. */
const early = (part) => [
  STORE,
  STAGED,
  `this.#apply({ bulk: toBulk([], []), ${part}: rest.${part} }, this.readHead().txid + 1, 'early');
   return { ...rest, ${part}: [], bulk: toBulk(entries, timers) };`,
];

/** Each has a name, the pipeline that it is sought with, and edits: the file, its text, and what replaces that. */
const FAULTS = [
  ['no fence', 'word-count', [STORE, 'head.owner !== owner || head.attempt !== attempt || ', '']],
  ['positions committed apart from state', 'word-count', early('partitions')],
  ['the outbox sent before the commit', 'word-count', early('outbox')],
  ['dead letters stored before the commit', 'dead-letters', early('letters')],
  [
    'a cache kept across attempts',
    'word-count',
    ['batch/keyed-stage.js', 'export class', 'const kept = new WeakMap();\nexport class'],
    ['batch/keyed-stage.js', 'this.#cells = new Cells(', 'this.#cells = kept.get(context) ?? new Cells('],
    ['batch/keyed-stage.js', 'for (const clock of clocks) {', 'kept.set(context, this.#cells);\n$&'],
  ],
  [
    'timers not stored',
    'tumbling',
    ['batch/state/timer-queue.js', 'if (this.#changes.size === 0)', 'if (true)'],
  ],
  [
    'no chunk count',
    'word-count',
    ['batch/keyed-stage.js', ' && chunks.length >= expected', ''],
    ['batch/keyed-stage.js', ' && chunks.length === expected', ''],
  ],
  [
    'no rollback of a broken transaction',
    'word-count',
    ['stores/sqlite/connection.js', "'ROLLBACK'", "'COMMIT'"],
  ],
  [
    "a partition's watermark forgotten in a recovery",
    'tumbling',
    ['batch/source-stage.js', 'newClock(time.watermark ?? NO_TIME', 'newClock(NO_TIME'],
  ],
  [
    'the outbox not emptied in a recovery',
    'word-count',
    ['batch/coordinator/coordinate.js', 'await attempt.deliver();', ''],
  ],
  [
    'a delivery recorded before the write',
    'word-count',
    ['batch/sink-bolt.js', 'this.#txid = txid;', '$&\nawait this.#update({ delivered: txid });'],
  ],
  [
    'messages of an abandoned attempt accepted',
    'word-count',
    ['batch/stage-bolt.js', 'message.attempt < attempt.number || ', ''],
  ],
  ['a timeout taken for an ack', 'word-count', ['batch/coordinator/attempt.js', 'if (!acked)', 'if (false)']],
];

const root = join(import.meta.dirname, '..', '..');
const copy = mkdtempSync(join(tmpdir(), 'leister-planted-'));
process.on('exit', () => rmSync(copy, { recursive: true, force: true }));
for (const part of ['package.json', 'dist', 'test/soak'])
  cpSync(join(root, part), join(copy, part), { recursive: true });
symlinkSync(realpathSync(join(root, 'node_modules')), join(copy, 'node_modules'), 'junction');

/** The story of the first failure, if there is one. */
function search(pipeline) {
  for (const seed of [1, 2, 3]) {
    const args = [
      'test/soak/soak.mjs',
      '--only',
      'simulated',
      '--pipeline',
      pipeline,
      '--seed',
      String(seed),
    ];
    const { status, stderr } = spawnSync(process.execPath, args, { cwd: copy, encoding: 'utf8' });
    if (status === 0) continue;
    // An edit that merely breaks the code would prove nothing.
    if (!stderr.includes('Smallest input') || /(Type|Reference|Syntax)Error/.test(stderr))
      throw new Error(stderr);
    return { seed, story: stderr.replace(/\n+\{.*\n$/, '') };
  }
  return undefined;
}

const wanted = process.argv[2];
const chosen = FAULTS.filter(([name]) => name.includes(wanted ?? ''));
let caught = 0;
for (const [name, pipeline, ...edits] of chosen) {
  for (const [file, text, replacement] of edits) {
    const path = join(copy, 'dist', file);
    const code = readFileSync(path, 'utf8');
    if (code.split(text).length !== 2) throw new Error(`"${name}": dist/${file} must hold "${text}" once.`);
    writeFileSync(path, code.replace(text, replacement));
  }
  const found = search(pipeline);
  for (const [file] of edits) cpSync(join(root, 'dist', file), join(copy, 'dist', file));
  if (!found) {
    console.log(`MISSED  ${name}`);
    continue;
  }
  caught++;
  const [, run] = /Found in run (\d+)/.exec(found.story);
  const [, sign] = /\n(?:Error|Difference.*|Invariant)\n {2}(.*)/.exec(found.story);
  console.log(`caught  ${name} (seed ${found.seed}, run ${run}): ${sign}`);
  if (wanted) console.log(`\n${found.story}\n`);
}
console.log(`${caught} of ${chosen.length} planted faults were caught.`);
process.exitCode = caught === chosen.length && caught > 0 ? 0 : 1;
