// Kills and pauses the active one of two replicas, while clients push to both.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { openState } from '../../../dist/index.js';
import { seededRandom } from '../../../dist/testing/simulator/random.js';

const CLIENTS = 8;
const ROWS_PER_PUSH = 20;
/** A client then goes on to its next push, though the answer still counts. */
const CLIENT_PATIENCE_MS = 500;
const HANG_MS = 90_000;

/** `ask` gives `{ value }`, or `{ code }`, which is `DIED` if the process ended first. */
export function launchReplica(options) {
  const child = fork(join(import.meta.dirname, 'replica.mjs'), [JSON.stringify(options)], { execArgv: [] });
  const waiting = new Map();
  const notices = [];
  let lastId = 0;
  const ready = new Promise((resolve) => waiting.set(0, resolve));
  child.on('message', ({ id, notice, ...answer }) => {
    if (notice) return notices.push(notice);
    waiting.get(id)(answer);
    waiting.delete(id);
  });
  const exited = once(child, 'exit');
  const died = exited.then(() => ({ code: 'DIED' }));
  void died.then((answer) => waiting.forEach((resolve) => resolve(answer)));
  const isAlive = () => child.exitCode === null && child.signalCode === null;
  async function ask(kind, given) {
    await ready;
    if (!isAlive()) return died;
    child.send({ id: ++lastId, kind, given }, () => {});
    return new Promise((resolve) => waiting.set(lastId, resolve));
  }
  return { options, child, notices, ready, exited, ask, isAlive };
}

/** Throws if a count is wrong, or a push hangs. Gives the seconds from each blow to the next acknowledgement. */
export async function strikeReplicas(state, { seed, kills, pauses = 0, conf }) {
  const random = seededRandom(seed);
  const launch = () => launchReplica({ state, conf, workers: random() < 0.25 ? 2 : 1 });
  const replicas = [launch(), launch()];
  const pushes = [];
  const seconds = { kill: [], pause: [] };
  /** Of the replica that took over. */
  const workers = { kill: [], pause: [] };
  let paused;
  let loading = true;

  async function until(what, check) {
    for (const deadline = Date.now() + HANG_MS; Date.now() < deadline; await sleep(10)) {
      const said = replicas.flatMap(({ notices }) => notices).join('\n');
      assert(
        replicas.every(({ isAlive }) => isAlive()),
        `A replica has ended by itself, seed ${seed}:\n${said}`,
      );
      const found = await check();
      if (found) return found;
    }
    assert.fail(`Waited in vain for ${what}, seed ${seed}.`);
  }

  function newPush() {
    const rows = Array.from({ length: ROWS_PER_PUSH }, () => ({
      push: pushes.length,
      account: Math.floor(random() * 50),
      cents: Math.floor(random() * 10_000),
    }));
    return pushes[pushes.push({ rows }) - 1];
  }

  /** A push that a standby refuses is sent again as it is, so it would count twice if the standby had kept it. */
  async function client() {
    for (let at = 0, push = newPush(); loading;) {
      const sent = Object.assign(push, { to: replicas[at], sentMs: performance.now(), outcome: 'pending' });
      const answered = sent.to.ask('push', sent.rows).then(({ code = 'acknowledged' }) => {
        sent.answeredMs = performance.now();
        return (sent.outcome = code);
      });
      const outcome = await Promise.race([answered, sleep(CLIENT_PATIENCE_MS)]);
      if (outcome !== 'STANDBY') push = newPush();
      if (outcome === 'acknowledged') continue;
      at = 1 - at;
      await sleep(25);
    }
  }

  const acknowledged = (sinceMs) =>
    pushes
      .slice(-2000)
      .find(({ outcome, sentMs, to }) => outcome === 'acknowledged' && sentMs > sinceMs && to !== paused);

  /** One is active, and the other serves what that one has committed. Gives the place of the active one. */
  async function settled() {
    const sinceMs = performance.now();
    const { to, rows } = await until('a commit', () => acknowledged(sinceMs));
    const other = replicas.find((one) => one !== to);
    await until('a standby', async () => (await other.ask('push', [])).code === 'STANDBY');
    assert.equal((await other.ask('active')).value, false);
    assert(
      (await other.ask('get', rows[0].account)).value >= rows[0].cents,
      'A standby reads what is committed.',
    );
    return replicas.indexOf(to);
  }

  async function strike(kind) {
    const at = await settled();
    await sleep(random() * 500);
    const victim = replicas[at];
    victim.child.kill(kind === 'kill' ? 'SIGKILL' : 'SIGSTOP');
    const struckMs = performance.now();
    if (kind === 'kill') {
      await victim.exited;
      replicas[at] = launch();
    } else paused = victim;
    const { answeredMs, to } = await until('a takeover', () => acknowledged(struckMs));
    seconds[kind].push(Math.round((answeredMs - struckMs) / 10) / 100);
    workers[kind].push(to.options.workers);
    if (kind === 'kill') return;

    const late = Object.assign(newPush(), { outcome: 'pending' });
    const answer = victim.ask('push', late.rows);
    victim.child.kill('SIGCONT');
    paused = undefined;
    late.outcome = (await answer).code;
    assert(['STOPPED', 'STANDBY'].includes(late.outcome), 'A superseded owner acknowledges nothing.');
  }

  const clients = Array.from({ length: CLIENTS }, client);
  try {
    const blows = [...Array(kills).fill('kill'), ...Array(pauses).fill('pause')];
    while (blows.length > 0) await strike(blows.splice(Math.floor(random() * blows.length), 1)[0]);
    const at = await settled();
    loading = false;
    await Promise.all(clients);
    await until('every answer', () => pushes.every(({ outcome }) => outcome !== 'pending'));
    for (const replica of [replicas[1 - at], replicas[at]]) assert((await replica.ask('stop')).value.stopped);
  } finally {
    loading = false;
    for (const { child } of replicas) child.kill('SIGKILL');
  }
  return { pushes: await audit(state, pushes), takeoverSeconds: seconds, workers };
}

/** Gives the number of pushes by outcome. */
async function audit(state, pushes) {
  const saved = openState(state);
  const [counts, cents] = [new Map(), new Map()];
  for await (const { key, value } of saved.entries('rows')) counts.set(key, value);
  for await (const { key, value } of saved.entries('cents')) cents.set(key, value);
  await saved.close();

  const expected = new Map();
  const outcomes = {};
  for (const [id, { rows, outcome = 'unsent' }] of pushes.entries()) {
    outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
    const counted = counts.get(id) ?? 0;
    // Without an answer, the first rows of a push may be committed.
    if (outcome === 'DIED' || outcome === 'STOPPED')
      assert(counted <= rows.length, `Push ${id} counts twice.`);
    else if (outcome === 'acknowledged') assert.equal(counted, rows.length, `Push ${id} was acknowledged.`);
    else
      assert.deepEqual(
        [['STANDBY', 'unsent'].includes(outcome), counted],
        [true, 0],
        `Push ${id}: ${outcome}`,
      );
    for (const row of rows.slice(0, counted))
      expected.set(row.account, (expected.get(row.account) ?? 0) + row.cents);
  }
  assert.deepEqual(cents, expected);
  return outcomes;
}
