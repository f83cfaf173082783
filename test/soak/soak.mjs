// Runs fresh seeds for a given time: schedules in the simulator and real kills of the built command, or with
// `--only generated` generated programs and an operator's actions against a model, with `--only tables` graphs of tables
// against SQLite, with `--only quiet` inputs that fall silent, with `--only json` the compiled parser against JSON.parse,
// with `--only power` power cuts, with `--only lake` kills of writeFiles and of its servers, with `--only standby`
// kills and pauses of two replicas, with `--only hbase` kills of a run on HBase and of HBase,
// with `--only mysql` kills of writeMysql and of its server,
// with `--only kafka` kills of Kafka's leaders, or with `--only kv` faults of the key-value store and of ZooKeeper.
import { randomInt } from 'node:crypto';
import { availableParallelism } from 'node:os';
import { parseArgs } from 'node:util';
import { search } from '../../dist/testing/check-recovery.js';
import { soakGenerated } from './generated/soak.mjs';
import { soakHBase } from './hbase/soak.mjs';
import { searchJson } from './json.mjs';
import { soakKafka } from './kafka.mjs';
import { killRound } from './kills.mjs';
import { soakKv } from './kv.mjs';
import { soakLake } from './lake/soak.mjs';
import { soakMysql } from './mysql/kills.mjs';
import { cases } from './pipelines.mjs';
import { soakPower } from './power/search.mjs';
import { searchQuiet } from './quiet.mjs';
import { soakStandby } from './standby/soak.mjs';
import { searchTables } from './tables/search.mjs';

const USAGE = `Usage: npm run soak -- [--minutes N] [--only simulated|killed|tables|quiet|json] [--pipeline NAME,...] [--seed N]
       npm run soak -- --only generated [--schedules N] [--minutes N] [--seed N] [--jobs N]
       npm run soak -- --only power [--images N] [--minutes N] [--seed N]
       npm run soak -- --only lake|standby|kv|hbase|mysql|kafka [--kills N] [--seed N]
Pipelines: ${cases.map(({ name }) => name).join(', ')}`;
const RUNS_PER_SEED = 200;
const text = { type: 'string' };
const { values } = parseArgs({
  options: {
    minutes: text,
    only: text,
    pipeline: text,
    seed: text,
    schedules: text,
    jobs: text,
    images: text,
    kills: text,
  },
});
const minutes = Number(values.minutes ?? (values.schedules || values.images ? Infinity : 10));
const chosen = cases.filter(({ name }) => values.pipeline?.split(',').includes(name) ?? true);
const isGenerated = values.only === 'generated';
const isPower = values.only === 'power';
const isLake = values.only === 'lake';
const isStandby = values.only === 'standby';
const isKv = values.only === 'kv';
const isKafka = values.only === 'kafka';
const isHBase = values.only === 'hbase';
const isMysql = values.only === 'mysql';
const isCount = (given, applies) => given === undefined || (applies && /^[1-9]\d*$/.test(given));
if (
  !(minutes > 0) ||
  ![
    'simulated',
    'killed',
    'tables',
    'quiet',
    'json',
    'generated',
    'power',
    'lake',
    'standby',
    'kv',
    'hbase',
    'mysql',
    'kafka',
    undefined,
  ].includes(values.only) ||
  chosen.length === 0 ||
  ((isGenerated ||
    isPower ||
    isLake ||
    isStandby ||
    isKv ||
    isHBase ||
    isMysql ||
    isKafka ||
    ['tables', 'quiet', 'json'].includes(values.only)) &&
    values.pipeline) ||
  ![values.schedules, values.jobs].every((given) => isCount(given, isGenerated)) ||
  !isCount(values.images, isPower) ||
  !isCount(values.kills, isLake || isStandby || isKv || isHBase || isMysql || isKafka) ||
  !/^\d+$/.test(values.seed ?? '0')
) {
  console.error(USAGE);
  process.exit(2);
}

const totals = {
  schedules: 0,
  faults: 0,
  kills: 0,
  killRounds: 0,
  tableGraphs: 0,
  tableCommits: 0,
  quietRuns: 0,
  jsonLinesTaken: 0,
  jsonLinesLeft: 0,
  failures: 0,
};
const struck = {};
const deadline = Date.now() + minutes * 60_000;

function addFaults(faults) {
  for (const [kind, count] of Object.entries(faults)) {
    struck[kind] = (struck[kind] ?? 0) + count;
    totals.faults += count;
  }
}

async function simulate(seed) {
  for (const { name, pipeline, options, extras } of chosen) {
    if (Date.now() >= deadline) return;
    const seedHint = () => `npm run soak -- --only simulated --pipeline ${name} --seed ${seed}`;
    await reporting(async () => {
      const report = await search(
        pipeline,
        { ...options, runs: RUNS_PER_SEED, seed },
        { runningClock: seed % 2 === 1, ...extras, seedHint },
      );
      totals.schedules += report.runs;
      addFaults(report.faults);
    });
  }
}

async function tables(seed) {
  await reporting(async () => {
    const { compared, faults } = await searchTables({ seed, runs: RUNS_PER_SEED });
    totals.tableGraphs += RUNS_PER_SEED;
    totals.tableCommits += compared.commits;
    addFaults(faults);
  });
}

async function quiet(seed) {
  await reporting(async () => {
    addFaults((await searchQuiet({ seed, runs: RUNS_PER_SEED })).faults);
    totals.quietRuns += RUNS_PER_SEED;
  });
}

async function json(seed) {
  await reporting(() => {
    const { taken, left } = searchJson({ seed, runs: RUNS_PER_SEED * 10 });
    totals.jsonLinesTaken += taken;
    totals.jsonLinesLeft += left;
  });
}

async function kill(seed) {
  await reporting(async () => {
    const kills = await killRound(seed);
    totals.kills += kills;
    totals.killRounds++;
  });
}

/** Only what passed is counted. */
async function reporting(work) {
  try {
    await work();
  } catch (error) {
    totals.failures++;
    console.error(`${error.code === 'RECOVERY_FAILED' ? error.message : error.stack}\n`);
  }
  console.error(JSON.stringify(totals));
}

const freshSeed = () => (values.seed === undefined ? randomInt(2 ** 30) : Number(values.seed));

if (isGenerated) {
  const report = await soakGenerated({
    seed: freshSeed(),
    schedules: Number(values.schedules ?? Infinity),
    deadline,
    jobs: Number(values.jobs ?? availableParallelism()),
  });
  console.log(JSON.stringify(report, null, 2));
  process.exitCode = report.schedules.failed > 0 || report.schedules.passed === 0 ? 1 : 0;
} else if (isPower) {
  const report = await soakPower({ seed: freshSeed(), images: Number(values.images ?? Infinity), deadline });
  console.log(JSON.stringify(report, null, 2));
  process.exitCode = report.failures > 0 || report.images === 0 ? 1 : 0;
} else if (isLake) {
  console.log(
    JSON.stringify(await soakLake({ seed: freshSeed(), kills: Number(values.kills ?? 20) }), null, 2),
  );
} else if (isStandby) {
  console.log(JSON.stringify(await soakStandby({ seed: freshSeed(), kills: Number(values.kills ?? 20) })));
} else if (isHBase) {
  console.log(JSON.stringify(await soakHBase({ seed: freshSeed(), kills: Number(values.kills ?? 20) })));
} else if (isKafka) {
  const report = soakKafka({ seed: freshSeed(), kills: Number(values.kills ?? 20) });
  console.log(JSON.stringify(report));
  process.exitCode = report.exact ? 0 : 1;
} else if (isMysql) {
  console.log(JSON.stringify(await soakMysql({ seed: freshSeed(), kills: Number(values.kills ?? 20) })));
} else if (isKv) {
  const report = soakKv({ seed: freshSeed(), kills: Number(values.kills ?? 20) });
  console.log(JSON.stringify(report));
  process.exitCode = report.simulated && report.zookeeper ? 0 : 1;
} else {
  do {
    const seed = freshSeed();
    for (const [name, round] of Object.entries({ simulated: simulate, tables, quiet, json, killed: kill }))
      if ((values.only ?? name) === name) await round(seed);
  } while (Date.now() < deadline && values.seed === undefined);
  console.log(JSON.stringify({ ...totals, struck }, null, 2));
  process.exitCode = totals.failures > 0 ? 1 : 0;
}
