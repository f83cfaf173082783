// The real engine in the simulator: one run at a time, and what can be seen of it afterwards.
import { inject } from '../../../dist/testing/simulator/faults.js';
import { Simulation } from '../../../dist/testing/simulator/simulation.js';
import * as L from '../../../dist/pipeline/index.js';
import { planOf } from '../../../dist/pipeline/planner.js';
import { resultOf } from '../../../dist/testing/trial.js';
import { evaluate, programText, THROWN } from './code.mjs';
import { plainName } from './operator.mjs';

/** No generated run needs nearly so many. */
const COMMITS_MAX = 1500;

// The simulator replaces both.
const source = L.defineSource({ partitions: () => [], read: () => ({ rows: [], position: undefined }) });
const sink = L.defineSink({ write() {} });

export class Engine {
  #given = new Map();
  #text;
  #settings;

  constructor(seed, nowMs) {
    this.sim = new Simulation({ inputs: {}, seed, nowMs, stillClock: true });
    this.#settings = this.sim.settings;
  }

  get txid() {
    return this.sim.world.audit.txid;
  }

  /** `inputs` is all the input so far, by source and partition. */
  deploy(graph, inputs, flags) {
    this.sim.world.flags = flags;
    const text = programText(graph);
    if (text !== this.#text) {
      const pipeline = evaluate((this.#text = text), { L, source, sink });
      this.sim.deploy(() => planOf(pipeline));
    }
    for (const [name, partitions] of Object.entries(inputs)) {
      for (const [id, rows] of Object.entries(partitions)) {
        this.sim.world.append({ [name]: { [id]: rows.slice(this.#given.get(`${name} ${id}`)) } });
        this.#given.set(`${name} ${id}`, rows.length);
      }
    }
  }

  /** Gives how the run ended: 'finished', 'cut short', 'refused' or 'threw'. It rejects on any other end. */
  async run({ workers, settings, drain, onError, retries, faults, cut, tickMs }, resets) {
    const { sim } = this;
    const { audit } = sim.world;
    const before = { txid: this.txid, limits: { ...sim.limitsMet } };
    sim.workers = workers;
    sim.settings = {
      ...this.#settings,
      ...settings,
      drain: Boolean(drain),
      onError,
      retryDeadLetters: Boolean(retries),
    };
    sim.reset(resets);
    const struck = inject(sim, faults);
    let commitsInDrain = 0;
    const remove = sim.intercept(({ name, phase }) => {
      if (name !== 'commit' || phase !== 'after') return;
      if (audit.draining) commitsInDrain++;
      if (tickMs) sim.advanceClock(tickMs);
      if (this.txid - before.txid > COMMITS_MAX)
        audit.broken ??= `The run does not end: it has made ${COMMITS_MAX} commits.`;
    });
    const isTime = () => (cut.inDrain ? commitsInDrain : this.txid - before.txid) >= cut.commits;
    const end = await this.#drive(cut, isTime).finally(remove);
    const limits = Object.keys(sim.limitsMet).filter(
      (limit) => sim.limitsMet[limit] !== before.limits[limit],
    );
    return { end, struck, limits };
  }

  async #drive(cut, isTime) {
    const { sim } = this;
    try {
      if (!cut) return await sim.finish().then(() => 'finished');
      sim.start();
      await sim.runUntil(() => !sim.process || isTime());
      const end = sim.process ? 'cut short' : 'finished';
      if (cut.by === 'kill') sim.kill();
      await sim.stop();
      return end;
    } catch (error) {
      if (error.code === 'STATE_SHAPE_CHANGED') return 'refused';
      if (error.code === 'USER_CODE' && error.message.includes(THROWN)) return 'threw';
      throw error;
    }
  }

  /** How far the commits after a txid got, and where each that read rows was cut. */
  async progressSince(txid) {
    const { store } = this.sim.world;
    const commits = this.txid > txid ? (await store.checkpoints(this.txid - txid)).reverse() : [];
    const { last, progress } = await store.head();
    const cutOf = ({ positions }) =>
      new Map(positions.map((one) => [`${plainName(one.source)} ${one.label}`, Number(one.position)]));
    return {
      commits: commits.length,
      cuts: commits.filter(({ rows }) => rows > 0).map(cutOf),
      lastRead: commits.at(-1)?.rows > 0,
      leftTimers: Boolean(last?.due),
      // A window table's turn is that of its windows.
      draining: progress.drain ? plainName(progress.drain.name.replace('~windows', '')) : undefined,
    };
  }

  async results() {
    return (await resultOf(this.sim)).result;
  }
}
