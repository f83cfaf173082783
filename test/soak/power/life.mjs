// A story: the life of one state, from the run that makes its folders to a restore.
import assert from 'node:assert/strict';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openState, pushSource, start } from 'leister';
import { openReader } from '../../../dist/stores/open-store.js';
import { BATCH_SIZE, ordersOf, resultsOf, shop } from './shop.mjs';

const [STATE, SAVEPOINT, OUT] = ['var/jobs/shop.db', 'backups/monday/shop.db', 'srv/reports'];
const CANCELS_FROM = 2800;

/** `orders` is how much input there is. A restore begins a new `era`. `killAt` is a range of fsyncs, and `weight` a share of the cuts. */
export const acts = [
  { name: 'first run', orders: 2400, weight: 4 },
  { name: 'savepoint', orders: 2400, saves: true },
  { name: 'killed run', orders: 2800, killAt: [8, 30] },
  { name: 'second run', orders: 3400, weight: 3 },
  { name: 'second killed run', orders: 3450, killAt: [12, 24] },
  { name: 'restore over the state', orders: 3500, era: 1, from: SAVEPOINT, overwrite: true, weight: 2 },
  { name: 'restore to a new folder', orders: 3550, era: 2, from: SAVEPOINT, state: 'var/restored/shop.db' },
].map((act) => ({ era: 0, state: STATE, ...act }));

const inputOf = ({ scratch }) => join(scratch, 'orders.jsonl');

/** The input lies outside the disk that is cut. */
function writeInput(place, count) {
  const orders = ordersOf(place.seed, count, CANCELS_FROM);
  writeFileSync(inputOf(place), orders.map((order) => `${JSON.stringify(order)}\n`).join(''));
  return orders;
}

export async function play(place, act, tell) {
  const { name, orders, era, state, from, overwrite, saves, killAt } = act;
  if (saves) {
    const reader = await openReader(state);
    await reader.savepoint(SAVEPOINT);
    tell({ saved: true });
    return reader.close();
  }
  writeInput(place, orders);
  const votes = pushSource();
  const program = shop({ input: inputOf(place), out: OUT, era, votes });
  const job = await start(program, { state, from, overwrite, follow: true, batchSize: BATCH_SIZE });
  tell({ era, started: true });
  let pushes = 0;
  const push = async () => {
    const sent = Array.from({ length: 1 + (++pushes % 4) * 15 }, (_, i) => `${name} ${pushes} ${i}`);
    tell({ era, name, sent });
    await votes.push(sent.map((vote) => ({ vote })));
    tell({ era, name, acknowledged: sent });
  };
  for (let read = 0; killAt || read < orders;) {
    await Promise.all([push(), sleep(pushes % 3).then(push)]);
    tell({ era, read: (read = (await job.get('read', 'orders')) ?? 0) });
  }
  // With the backlog gone, these commits are small.
  for (let i = 0; i < 4; i++) await push();
  await job.stop();
}

/** Runs on what a cut left of an act, and throws unless all is right. `told` is what the acts had said by then. */
export async function check(place, act, told, random) {
  let { era, state } = act;
  let from;
  if (told.some(({ saved }) => saved)) assert(existsSync(SAVEPOINT), 'The savepoint is gone.');
  if (act.saves && existsSync(SAVEPOINT) && random() < 0.5) [era, state, from] = [1, 'checked.db', SAVEPOINT];
  // A restore that was not reported may not have happened. Then the state before it must be whole.
  if (act.from && !told.some((fact) => fact.started && fact.era === era) && !(await isRestored(act, told))) {
    ({ era, state } = acts[acts.indexOf(act) - 1]);
  }
  const vote = told.findLast((fact) => fact.acknowledged && fact.era === era)?.acknowledged[0];
  if (vote && random() < 0.3) assert(await hasVote(state, vote), `A reader before any run misses "${vote}".`);

  const orders = writeInput(place, act.orders);
  const votes = pushSource();
  const program = shop({ input: inputOf(place), out: OUT, era, votes });
  // If this push fails, the run says why.
  votes.push([{ vote: 'after the cut' }]).catch(() => {});
  const job = await start(program, { state, from, drain: true, onNotice() {} });
  const { rows, deadLettersKept } = await job.done;
  assert.equal(deadLettersKept, 0, 'There are dead letters.');
  const read = told.findLast((fact) => fact.read && fact.era === era)?.read ?? 0;
  assert(
    rows - 1 <= orders.length - read,
    `${read} orders were seen committed, yet ${rows - 1} were read again.`,
  );

  const expected = resultsOf(orders);
  for (const [name, entries] of Object.entries(expected.states)) {
    const found = await entriesOf(state, name);
    assert.equal(found.length, entries.size, `"${name}" has ${found.length} keys, not ${entries.size}.`);
    for (const { key, value } of found) {
      if (value !== entries.get(key))
        assert.fail(`"${name}" has ${value} for ${key}, not ${entries.get(key)}.`);
      entries.delete(key);
    }
  }
  sameLines('orders.jsonl', linesOf('daily/orders.jsonl'), expected.copy);
  sameLines('windows.jsonl', linesOf('daily/windows.jsonl').sort(), expected.windows);
  sameLines('reminders.csv', linesOf('reminders.csv', 'customer,time').sort(), expected.reminders);
  checkVotes(await entriesOf(state, 'tally'), era, told);
}

async function isRestored({ state, overwrite }, told) {
  if (!overwrite) return existsSync(state);
  const [abandoned] = told.findLast((fact) => fact.acknowledged && fact.name === 'second run').acknowledged;
  return !(await hasVote(state, abandoned));
}

const hasVote = async (state, vote) => (await entriesOf(state, 'tally')).some(({ key }) => key === vote);

/** A push that was not acknowledged may count or not, but alike in the state and in the file. */
function checkVotes(tally, era, told) {
  const isSaved = (fact) => fact.name === acts[0].name;
  const kept = told.filter((fact) => fact.era === era || isSaved(fact));
  const votesOf = (facts, field) => facts.flatMap((fact) => fact[field] ?? []);
  const counts = new Map(tally.map(({ key, value }) => [key, value]));
  for (const vote of [...votesOf(kept, 'acknowledged'), 'after the cut']) {
    assert(counts.has(vote), `The acknowledged vote "${vote}" is lost.`);
  }
  const sent = [...votesOf(kept, 'sent'), 'after the cut'].filter((vote) => counts.has(vote));
  assert.equal(tally.length, sent.length, 'A vote counts that was never sent, or that a restore abandoned.');
  for (const [vote, count] of counts) assert.equal(count, 1, `The vote "${vote}" counts ${count} times.`);
  const elsewhere = new Set(era > 0 ? votesOf(told.filter(isSaved), 'sent') : []);
  sameLines(
    'the file of votes',
    linesOf(`votes/${era}.csv`, 'vote'),
    sent.filter((vote) => !elsewhere.has(vote)),
  );
}

async function entriesOf(state, name) {
  const saved = openState(state);
  const entries = [];
  try {
    for await (const entry of saved.entries(name)) entries.push(entry);
  } finally {
    await saved.close();
  }
  return entries;
}

function linesOf(path, header) {
  const lines = readFileSync(join(OUT, path), 'utf8').split(header ? '\r\n' : '\n');
  assert.equal(lines.pop(), '', `${path} ends within a line.`);
  if (header) assert.equal(lines.shift(), `\ufeff${header}`, `${path} lacks its header.`);
  return lines;
}

function sameLines(what, found, expected) {
  for (let i = 0; i < Math.max(found.length, expected.length); i++) {
    if (found[i] === expected[i]) continue;
    assert.fail(`Row ${i + 1} of ${what} is ${JSON.stringify(found[i]?.slice(0, 50))}, not ${expected[i]}.`);
  }
}
