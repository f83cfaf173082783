// Tests the searches: plants one fault at a time in a copy of the built engine, and requires that it is found.
// Usage: npm run planted [-- PART_OF_A_NAME | --quick]
import { execFile } from 'node:child_process';
import { cpSync, mkdtempSync, readFileSync, realpathSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { availableParallelism, tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { FAULTS } from './planted-faults.mjs';

const SEEDS_MAX = 20_000;
/** With --quick, every so many faults are sought. The edits of all are still checked. */
const QUICK_STEP = 4;
/** An edit that merely breaks the code would prove nothing. */
const BROKEN_CODE = /(Type|Reference|Syntax)Error/;

const { values, positionals } = parseArgs({
  options: { quick: { type: 'boolean' } },
  allowPositionals: true,
});
const [wanted] = positionals;
const root = join(import.meta.dirname, '..', '..');
/** The build before it is bundled, with a file for each module. */
const modules = join(root, 'dist', '.modules');

/** The text of each file that a fault changes. */
function edited({ name, edits }) {
  const files = new Map();
  for (const [file, text, replacement] of edits) {
    const code = files.get(file) ?? readFileSync(join(modules, file), 'utf8');
    if (code.split(text).length !== 2)
      throw new Error(`"${name}": dist/.modules/${file} must hold "${text}" once.`);
    files.set(file, code.replace(text, replacement));
  }
  return files;
}

function copyOfProject() {
  const copy = mkdtempSync(join(tmpdir(), 'leister-planted-'));
  process.on('exit', () => rmSync(copy, { recursive: true, force: true }));
  for (const part of ['package.json', 'dist', 'test/soak', 'test/support', 'test/integration/servers'])
    cpSync(join(root, part), join(copy, part), { recursive: true });
  cpSync(modules, join(copy, 'dist'), { recursive: true });
  symlinkSync(realpathSync(join(root, 'node_modules')), join(copy, 'node_modules'), 'junction');
  return copy;
}

const node = (cwd, ...args) =>
  new Promise((resolve) => {
    execFile(process.execPath, args.map(String), { cwd }, (failure, stdout, stderr) =>
      resolve({ failure, stdout, stderr }),
    );
  });

async function seekWithKit(copy, pipeline) {
  for (const seed of [1, 2, 3]) {
    const args = ['--only', 'simulated', '--pipeline', pipeline, '--seed', seed];
    const { failure, stderr } = await node(copy, 'test/soak/soak.mjs', ...args);
    if (!failure) continue;
    if (!stderr.includes('Smallest input') || BROKEN_CODE.test(stderr)) throw new Error(stderr);
    const story = stderr.replace(/\n+\{.*\n$/, '');
    const [, run] = /Found in run (\d+)/.exec(story);
    const [, sign] = /\n(?:Error|Difference.*|Invariant)\n {2}(.*)/.exec(story);
    return { where: `${pipeline}, seed ${seed}, run ${run}`, sign, story };
  }
  return undefined;
}

async function firstFailure(project, ...args) {
  const { failure, stdout, stderr } = await node(
    project,
    '--max-semi-space-size=64',
    'test/soak/generated/first-failure.mjs',
    ...args,
  );
  if (failure) throw new Error(stderr);
  return JSON.parse(stdout);
}

async function seekWithGenerated(copy) {
  const found = await firstFailure(copy, 1, SEEDS_MAX, ...(wanted ? ['--story'] : []));
  if (!found) return undefined;
  if (BROKEN_CODE.test(found.sign)) throw new Error(found.sign);
  if (await firstFailure(root, found.seed, found.seed))
    throw new Error(`Seed ${found.seed} fails with no fault planted.`);
  return { ...found, where: `generated schedule ${found.seed}` };
}

const all = FAULTS.map((fault) => ({ ...fault, files: edited(fault) }));
const chosen = all.filter(
  ({ name }, index) => name.includes(wanted ?? '') && !(values.quick && index % QUICK_STEP),
);
const waiting = [...chosen];
let caught = 0;

async function work() {
  const copy = copyOfProject();
  for (let fault; (fault = waiting.shift());) {
    const { name, pipeline, files } = fault;
    for (const [file, code] of files) writeFileSync(join(copy, 'dist', file), code);
    const found = await (pipeline ? seekWithKit(copy, pipeline) : seekWithGenerated(copy)).catch((cause) => {
      throw new Error(`"${name}" could not be sought.`, { cause });
    });
    for (const file of files.keys()) cpSync(join(modules, file), join(copy, 'dist', file));
    if (found) caught++;
    console.log(found ? `caught  ${name} (${found.where}): ${found.sign}` : `MISSED  ${name}`);
    if (found && wanted) console.log(`\n${found.story}\n`);
  }
}

await Promise.all(Array.from({ length: Math.min(availableParallelism(), chosen.length) }, work));
console.log(
  `${caught} of ${chosen.length} planted faults were caught. The edits of all ${all.length} apply.`,
);
process.exitCode = caught === chosen.length && caught > 0 ? 0 : 1;
