// Plays one schedule as an operator would, on the engine and on the model, and compares them after every run.
import { programText } from './code.mjs';
import { compare, Disagreement } from './compare.mjs';
import { applyEdit, UNDO } from './edits.mjs';
import { Engine } from './engine.mjs';
import { Graph, isState } from './graph.mjs';
import { follow, pointReached } from './judge.mjs';
import { refusals } from './model/deploy.mjs';
import { Unfixed } from './model/order.mjs';
import { nothingSaved } from './model/run.mjs';
import { Operator } from './operator.mjs';

const START_MS = 100;
const PLAIN_RUN = { workers: 1, settings: {}, faults: [], onError: 'dead-letter' };

class Player {
  /** What was done, as functions that give a line each. */
  story = [];
  /** What was met in runs that were compared, as [group, name]. */
  met = [];
  compared = 0;
  #pending = [];
  #engine;
  #operator;
  #saved = nothingSaved();
  #versions;
  #rows = [];
  #savepoint;
  #told;

  constructor({ seed, program, rebuild }) {
    this.#engine = new Engine(seed, START_MS);
    this.#operator = new Operator(this.#engine.sim, rebuild, this.#meet);
    this.#versions = [program];
  }

  #meet = (group, name) => void this.#pending.push([group, name]);

  #act(name, line) {
    this.#meet('actions', name);
    if (line) this.story.push(() => line);
  }

  async play({ runs, endsWithTicks }) {
    try {
      for (const run of runs) await this.#take(run);
      if (endsWithTicks) await this.#tick();
    } finally {
      await this.#engine.sim.close();
    }
  }

  /** With a clock that runs, the only thing that is fixed is that the run ends. */
  async #tick() {
    this.story.push(() => 'Run while the clock goes on.');
    this.#engine.sim.advanceClock(8);
    await this.#engine.run({ ...PLAIN_RUN, tickMs: 8 }, []);
    this.met.push(['actions', 'run with a running clock']);
  }

  async #take(run) {
    const { sim } = this.#engine;
    if (run.restores && this.#savepoint) {
      await sim.restore(this.#savepoint.real);
      this.#saved = structuredClone(this.#savepoint.saved);
      this.#act('restore', 'Restore the savepoint.');
    }
    if (run.advanceMs) {
      sim.advanceClock(run.advanceMs);
      this.#act('advance the clock', `Advance the clock to ${sim.nowMs}.`);
    }
    const { nodes, kinds } = this.#edited(run.edits ?? []);
    this.#rows.push(...run.rows);
    for (const { source, partition, row } of run.rows)
      this.story.push(() => `Append to s${source} ${partition}: ${JSON.stringify(row)}`);
    const graph = new Graph(nodes);
    const resets = this.#namesToReset(graph, run.reset);
    const culprits = await this.#run(graph, run, resets, kinds);
    if (culprits.length > 0 && run.wayOut !== 'reset') {
      // The program that the state was last run with, which after a restore is an older one.
      const old = new Graph(this.#saved.program);
      await this.#run(old, { ...run, cut: undefined, drain: run.wayOut === 'drain' }, []);
      if (run.wayOut === 'drain') await this.#run(graph, { ...PLAIN_RUN, drain: run.drain }, resets, kinds);
      this.#act(`after a refusal, ${run.wayOut}`);
    } else if (culprits.length > 0) {
      await this.#run(graph, run, [...new Set([...resets, ...culprits])], kinds);
      this.#act('after a refusal, reset');
    }
    if (run.savepoint) {
      this.#savepoint = { real: await sim.savepoint(), saved: structuredClone(this.#saved) };
      this.#act('savepoint', 'Take a savepoint.');
    }
  }

  #edited(edits) {
    let nodes = this.#versions.at(-1);
    const kinds = [];
    for (const edit of edits) {
      const next = edit.kind === UNDO.kind ? this.#versions.at(-2) : applyEdit(nodes, edit);
      if (next) kinds.push(edit.kind);
      nodes = next ?? nodes;
    }
    return { nodes, kinds };
  }

  #namesToReset(graph, reset) {
    if (!reset) return [];
    const states = graph.nodes.filter(isState).map(({ name }) => name);
    const sources = graph.all('source').map(({ name }) => name);
    const unused =
      this.#engine.txid > 0 ? [...this.#saved.states.keys()].filter((name) => !graph.named(name)) : [];
    const names = { state: states, source: sources, unused, everything: [...sources, ...states, ...unused] }[
      reset.what
    ];
    if (names.length > 0) this.#meet('actions', `reset: ${reset.what}`);
    return reset.what === 'everything' || names.length === 0 ? names : [names[reset.pick % names.length]];
  }

  #inputsOf(graph) {
    const partitionsOf = ({ id }) => {
      const partitions = { p1: [] };
      for (const { source, partition, row } of this.#rows)
        if (source === id) (partitions[partition] ??= []).push(row);
      return partitions;
    };
    return Object.fromEntries(graph.all('source').map((node) => [node.name, partitionsOf(node)]));
  }

  #tell(graph, run, resets, kinds) {
    const { workers, settings, faults, cut, drain, onError, retries, rename, rebuild } = run;
    const renames = Object.entries(rename);
    const shown = { workers, ...settings, onError, drain, retries, resets, renames, rebuild, faults, cut };
    const isSaid = ([, value]) => value && value.length !== 0;
    const nodes = JSON.stringify(graph.nodes);
    if (nodes !== this.#told)
      this.story.push(() => `Deploy (${kinds.join(', ') || 'as it is'}): ${programText(graph)}`);
    this.#told = nodes;
    this.story.push(() => `Run: ${JSON.stringify(Object.fromEntries(Object.entries(shown).filter(isSaid)))}`);
  }

  /** Gives the names for which the run was refused. */
  async #run(graph, run, resets, kinds = []) {
    const engine = this.#engine;
    const { txid } = engine;
    // Until its first commit a state binds no program.
    if (txid === 0) this.#saved = nothingSaved();
    const saved = this.#saved;
    const inputs = this.#inputsOf(graph);
    const model = {
      saved,
      graph,
      inputs,
      nowMs: engine.sim.nowMs,
      setsAside: run.onError === 'dead-letter',
      met: this.#meet,
    };
    const { graph: deployed, flags, nameOf } = await this.#operator.deploy(graph, run, saved, inputs);
    this.#tell(deployed, { ...run, ...flags }, resets, kinds);
    const given = Object.entries(inputs).map(([name, partitions]) => [nameOf(name), partitions]);
    engine.deploy(deployed, Object.fromEntries(given), flags);
    const seen = await this.#runEngine(model, run, resets.map(nameOf));
    this.story.push(() => `  It ends: ${seen.end}, at txid ${seen.txid}.`);

    const refused = refusals(saved, graph, resets);
    if (refused.length > 0 !== (seen.end === 'refused'))
      throw new Disagreement(
        refused.length > 0
          ? `The run is not refused, though ${refused[0].reason}.`
          : 'The run is refused for no reason.',
      );
    for (const { reason } of refused) this.#meet('refusals', reason);
    if (refused.length === 0) {
      this.#count(model, run, seen, kinds);
      follow(model, { resets, retries: run.retries, drains: run.drain }, seen);

      if (graph.nodes !== this.#versions.at(-1)) this.#versions.push(graph.nodes);
    }
    const sinks = seen.end === 'finished' ? graph.all('sink').map(({ name }) => name) : [];
    this.compared += compare(...this.#operator.aligned(graph, saved, await engine.results(), sinks));
    this.met.push(...this.#pending.splice(0), ['runs', seen.end]);
    return refused.map(({ name }) => name);
  }

  /** A run that is cut short at a point which the model does not have is started again at once. */
  async #runEngine(model, run, resets) {
    const engine = this.#engine;
    const { txid } = engine;
    let seen = { ...(await engine.run(run, resets)), ...(await engine.progressSince(txid)) };
    let wasRestarted = seen.struck.length > 0;
    if (seen.end === 'cut short') this.#act(`${run.cut.by} ${seen.draining ? 'in a drain' : 'in mid-run'}`);
    if (seen.end === 'cut short' && !pointReached(model, seen)) {
      this.story.push(() => '  It is cut short, and started again.');
      const again = await engine.run({ ...run, cut: undefined, faults: [] }, []);
      seen = {
        ...seen,
        end: again.end,
        limits: [...seen.limits, ...again.limits],
        ...(await engine.progressSince(txid)),
      };
      wasRestarted = true;
    }
    return { ...seen, wasRestarted, txid: engine.txid };
  }

  #count({ saved, graph }, run, seen, kinds) {
    const meet = this.#meet;
    for (const kind of kinds) meet('deploys', kind);
    for (const kind of seen.struck) meet('faults', kind);
    for (const limit of new Set(seen.limits)) meet('limits', limit);
    for (const name of new Set(graph.nodes.map(({ op, isLive }) => (isLive ? `live ${op}` : op))))
      meet('operators', name);
    if (run.drain && seen.end === 'finished') meet('actions', 'drain');
    if (seen.draining && seen.end === 'threw') meet('actions', 'throw in a drain');
    if (saved.drain)
      meet('actions', kinds.length > 0 ? 'deploy in an unfinished drain' : 'resume an unfinished drain');
    if (saved.isDrained && seen.cuts.length > 0) meet('actions', 'more input after a drain');
  }
}

/** Gives what was met and compared, and either the `error` or why the rest was `unfixed`, if there is one. */
export async function play(schedule) {
  const player = new Player(schedule);
  const outcome = {};
  try {
    await player.play(schedule);
  } catch (error) {
    if (error instanceof Unfixed) outcome.unfixed = error.message;
    else outcome.error = error;
  }
  const { met, compared, story } = player;
  return { ...outcome, met, compared, story: () => story.map((line) => line()).join('\n') };
}
