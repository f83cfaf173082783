// Makes a schedule's renames, migrations and rebuild on the engine, and gives its results back under the model's names.
import { Graph, namesOf } from './graph.mjs';
import { Unfixed } from './model/order.mjs';
import { flawed, followersOf } from './production.mjs';

/** A space sorts below the digits of a name, so a source keeps its place among the others. */
export const plainName = (name) => name.split(' ')[0];

export class Operator {
  #sim;
  #meet;
  #rebuild;
  #isRebuilt = false;
  #serial = 0;
  #version = 1;
  #renames = {};
  /** The names that the engine has given each sink's rows to, in order. */
  #targets = new Map();
  /** By sink, how many rows the engine had given it before the rebuild, and the model. */
  #before = new Map();

  constructor(sim, rebuild, meet) {
    this.#sim = sim;
    this.#rebuild = rebuild;
    this.#meet = meet;
  }

  /** What the engine is to run for the model's `graph`, and with which flags. */
  async deploy(graph, run, saved, inputs) {
    const { store, audit } = this.#sim.world;
    const stored =
      audit.txid > 0 ? (await store.catalog()).filter(({ kind }) => !['part', 'changes'].includes(kind)) : [];
    const names = new Map(stored.map(({ name }) => [plainName(name), name]));
    const rebuild = this.#rebuildFlags(graph, run, saved, inputs);
    const nodes = this.#rebuild && !this.#isRebuilt ? flawed(graph.nodes, this.#rebuild) : graph.nodes;

    const renamable = namesOf(nodes).filter((name) => names.has(name));
    for (const name of new Set(
      renamable.length > 0 ? run.renames?.map((pick) => renamable[pick % renamable.length]) : [],
    )) {
      names.set(name, (this.#renames[names.get(name)] = `${name} r${++this.#serial}`));
      this.#meet('actions', `rename: ${graph.named(name).op}`);
    }
    const nameOf = (name) => names.get(name) ?? name;
    // Flags are left on the command line for as long as they lead to a name of the program.
    const rename = Object.entries(this.#renames).filter(([, to]) => namesOf(nodes).map(nameOf).includes(to));
    if (run.migrates && nodes.some(({ op, name }) => op === 'bolt' && names.has(name))) {
      this.#version++;
      this.#meet('actions', 'migrate');
    }
    for (const { name } of graph.all('sink'))
      this.#targets.set(name, new Set([...(this.#targets.get(name) ?? []), nameOf(name)]));
    const renamed = nodes.map((node) => ({
      ...node,
      ...(node.name && { name: nameOf(node.name) }),
      ...(node.op === 'bolt' && { version: this.#version }),
    }));
    const flags = { rename: Object.fromEntries(rename), rebuild: rebuild?.(nameOf) };
    return { graph: new Graph(renamed), flags, nameOf };
  }

  #rebuildFlags(graph, run, saved, inputs) {
    const { id, flaw, sink } = this.#rebuild ?? {};
    const node = graph.node(id);
    if (this.#rebuild && !node) throw new Unfixed('the state to rebuild is gone');
    if (this.#isRebuilt) return () => this.#rebuild.flags;
    // It would be refused until the drain is finished.
    if (!node || !run.rebuilds || saved.drain || this.#sim.world.audit.txid === 0) return undefined;
    if (saved.wasLateByOthers)
      throw new Unfixed('a rebuild meets rows that were late because of other partitions');
    const read = Object.entries(inputs).flatMap(([source, partitions]) =>
      [...(saved.sources.get(source) ?? [])]
        .filter(([id]) => partitions[id])
        .map(([, partition]) => partition),
    );
    if (
      flaw === 'missing' &&
      (saved.hasNewPartitions || read.some(({ marks }) => marks.size === 0)) &&
      graph.all('eventTime').length > 0
    )
      throw new Unfixed("a new state's watermark depends on when partitions appeared");
    for (const { name } of followersOf(graph, node).filter(({ op }) => op === 'sink'))
      this.#before.set(name, { items: [...saved.sinks.get(name)], isNamed: name === sink });
    this.#isRebuilt = true;
    this.#meet('actions', `rebuild of a state that is ${flaw === 'none' ? 'as it was' : flaw}`);
    if (sink) this.#meet('actions', 'rebuild of a sink');
    this.#meet('rebuilt', node.isLive ? `live ${node.op}` : node.op);
    return (nameOf) =>
      (this.#rebuild = { ...this.#rebuild, flags: [node.name, sink].filter(Boolean).map(nameOf) }).flags;
  }

  /** The engine's results under the model's names, and the model's `saved` cut down to what the engine can have. */
  aligned(graph, saved, { states, sinks, deadLetters }, sinkNames) {
    const unwrapped = (name, entry) =>
      plainName(name).startsWith('bolt') && entry.value.version
        ? { ...entry, value: entry.value.held }
        : entry;
    const results = {
      states: Object.fromEntries(
        Object.entries(states).map(([name, entries]) => [
          plainName(name),
          entries.map((entry) => unwrapped(name, entry)),
        ]),
      ),
      sinks: Object.fromEntries(
        [...this.#targets].map(([name, all]) => [name, [...all].flatMap((one) => sinks[one] ?? [])]),
      ),
      deadLetters,
    };
    const { id, flaw = 'none' } = this.#rebuild ?? {};
    const model = { ...saved, states: new Map(saved.states), sinks: new Map(saved.sinks) };
    if (flaw !== 'none' && !this.#isRebuilt) {
      if (saved.wasLateByOthers) throw new Unfixed('a row is late by a state that the engine lacks');
      const lost = namesOf(followersOf(graph, graph.node(id)));
      for (const name of lost) model.states.delete(name);
      return [
        { ...model, letters: [] },
        { ...results, deadLetters: [] },
        sinkNames.filter((name) => !lost.includes(name)),
      ];
    }
    const told = [...saved.told.values()].flatMap((history) => history.sinks);
    const unknown = [];
    for (const [name, { items, isNamed }] of this.#before) {
      if (told.includes(name)) continue;
      const later = saved.sinks.get(name).slice(items.length);
      // The order of all the old rows is that of one run over them.
      const again = isNamed ? items.map((item) => ({ ...item, lanes: [] })) : [];
      if (flaw === 'keyed wrongly') unknown.push(name);
      else model.sinks.set(name, [...(flaw === 'none' ? items : []), ...again, ...later]);
    }
    return [model, results, sinkNames.filter((name) => !unknown.includes(name))];
  }
}
