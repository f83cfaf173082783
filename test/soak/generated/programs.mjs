// Draws programs. It prefers those whose result the manual fixes; the model has the last word on that.
import {
  followsArrival,
  Graph,
  isJoin,
  isKeyed,
  isState,
  isStream,
  isTable,
  needsTime,
  pruned,
  takesTables,
} from './graph.mjs';

const AGGREGATORS = {
  count: 3,
  sum: 3,
  min: 1,
  max: 1,
  mean: 1,
  combiner: 1,
  countDistinct: 4,
  last: 3,
  reducer: 7,
};
const FUNCTIONS = { map: 4, filter: 1, flatMap: 2, peek: 1, mapAsync: 2 };
const STEPS = {
  function: 8,
  twins: 1,
  merge: 2,
  aggregate: 6,
  window: 4,
  session: 3,
  countWindow: 2,
  join: 4,
  dedupe: 3,
  bolt: 9,
  query: 2,
};
const TABLE_STEPS = { where: 2, mapValues: 2, regroup: 4, tableJoin: 4 };

const STATISTICS = 'sumDecimal minDecimal maxDecimal minBy maxBy topK quantile stddev approxDistinct'.split(
  ' ',
);

/** Any theme, with these aggregators for most of its fields. */
export const withStatistics = (theme) => ({
  ...theme,
  fields: { ...theme.fields, ...Object.fromEntries(STATISTICS.map((kind) => [kind, 6])) },
});

export const drawTtl = (dice) => dice.pick([2, 3, 5, 8, 13, 40]);
export const drawLag = (dice) => dice.pick(dice.theme.lags);
export const drawField = (dice, op) =>
  dice.weighted({
    ...AGGREGATORS,
    ...dice.theme.fields,
    ...(op === 'regroup' && { last: 0, reducer: 0, approxDistinct: 0 }),
  });

/** In what order a node's rows come out: 'all' in one order, those of each 'key' in one, or 'none'. */
function orderOf(graph, node) {
  if (node.op === 'source') return node.partitions === 1 ? 'all' : 'none';
  if (node.op === 'join' || node.op === 'merge') return 'none';
  const [input] = graph.inputs(node);
  const byKey = node.key === 'one' ? 'all' : 'key';
  if (graph.waits(node) && node.op !== 'session')
    return !hasRanks(graph, input) ? 'none' : node.timer ? byKey : 'all';
  if (['window', 'session', 'aggregate'].includes(node.op)) return byKey;
  return node.timer ? 'none' : orderOf(graph, input);
}

/** Whether each row that comes out stands for one row of a source, which decides ties of time. */
function hasRanks(graph, node) {
  return [node, ...graph.above(node)].every(
    (other) =>
      !other.timer &&
      !['window', 'session', 'join'].includes(other.op) &&
      (other.op !== 'aggregate' || graph.waits(other)),
  );
}

function isLikelyFixed(graph, node) {
  if (!isState(node)) return true;
  const [input] = graph.inputs(node);
  const order = orderOf(graph, input);
  const isOrdered = order === 'all' || (order === 'key' && node.key === 'own' && input.key === 'own');
  if (graph.needsArrivalOrder(node) && !isOrdered) return false;
  const hasNoTies = ['window', 'session'].includes(input.op) && isOrdered;
  return !graph.waits(node) || !graph.needsTieOrder(node) || hasRanks(graph, input) || hasNoTies;
}

/** Adds nodes to a program, each with an id that no version of the program has had. */
export class Builder {
  #dice;
  #ids;

  constructor(dice, nodes = [], ids = { last: 0 }) {
    this.#dice = dice;
    this.#ids = ids;
    this.nodes = [...nodes];
  }

  make(op, inputs, settings = {}) {
    const id = ++this.#ids.last;
    const node = { id, op, from: inputs.map((input) => input.id), ...settings };
    if (op === 'source' || op === 'sink' || isState(node)) node.name = `${op}${id}`;
    return node;
  }

  add(op, inputs, settings) {
    this.nodes.push(this.make(op, inputs, settings));
    return this.nodes.at(-1);
  }

  source() {
    return this.add('source', [], { partitions: this.#dice.pick(this.#dice.theme.partitions) });
  }

  functionSettings() {
    const op = this.#dice.weighted(FUNCTIONS);
    return [op, op === 'mapAsync' ? { retries: this.#dice.int(0, 2) } : {}];
  }

  eventTime(input, field) {
    const dice = this.#dice;
    const idleAfter = dice.chance(0.2) ? dice.pick([3, 10]) : undefined;
    const node = this.add('eventTime', [input], { field, lag: drawLag(dice), idleAfter });
    if (dice.chance(0.07)) this.add('sink', [this.add('late', [node])]);
    return node;
  }

  #fields(op) {
    const dice = this.#dice;
    const isObject = dice.chance(0.3);
    return { isObject, fields: [...new Set(dice.some(1, isObject ? 3 : 1, () => drawField(dice, op)))] };
  }

  #bolt(hasTime) {
    const dice = this.#dice;
    const clock = () => (hasTime && !dice.chance(dice.theme.wallTimer) ? 'event' : 'wall');
    const timer = dice.chance(dice.theme.timer)
      ? { clock: clock(), after: dice.pick(dice.theme.delays) }
      : undefined;
    return {
      order: hasTime ? dice.pick(['eventTime', 'eventTime', 'arrival', undefined]) : undefined,
      ttl: dice.chance(dice.theme.ttl) ? drawTtl(dice) : undefined,
      traces: dice.chance(0.6),
      emits: dice.pick([0, 1, 1, 1, 2]),
      timer,
      rearm:
        timer && dice.chance(dice.theme.rearm)
          ? { clock: clock(), after: dice.pick([0, 3, 7, 7]) }
          : undefined,
    };
  }

  #keyedSettings(op, hasTime) {
    const dice = this.#dice;
    if (op === 'bolt') return this.#bolt(hasTime);
    if (op === 'table') return { isVersioned: dice.chance(0.5) };
    if (op === 'dedupe') return { ttl: drawTtl(dice) };
    if (op === 'asOf') return { within: dice.pick([undefined, undefined, 0, 2, 5, 12]) };
    if (op === 'join')
      return { within: dice.pick([0, 2, 5, 12]), type: dice.pick(['inner', 'left', 'outer']) };
    if (op === 'aggregate')
      return { ...this.#fields(), ttl: dice.chance(dice.theme.ttl) ? drawTtl(dice) : undefined };
    const slide = op === 'countWindow' ? dice.int(1, 3) : dice.pick([2, 3, 5, 10]);
    const window = {
      ...this.#fields(),
      slide,
      size: op === 'session' ? slide : dice.pick([slide, slide, slide + 2]),
    };
    if (op === 'countWindow' || !dice.theme.keeps) return window;
    return {
      ...window,
      isObject: false,
      fields: [window.fields[0]],
      isLive: true,
      keep: dice.pick(dice.theme.keeps),
    };
  }

  #table() {
    const dice = this.#dice;
    const graph = new Graph(this.nodes);
    const isFree = (node) => !node.ttl && !graph.all('query').some(({ table }) => table === node.id);
    const changing = dice.pick(graph.nodes.filter((node) => isState(node) && isTable(node) && isFree(node)));
    if (changing && dice.chance(dice.theme.changingLookups)) return changing;
    const source = this.add('source', [], { partitions: 1, bootstrap: true });
    return this.add('aggregate', [source], { key: 'own', fields: [dice.pick(['last', 'sum'])] });
  }

  lookup(input) {
    return this.add('query', [input], { table: this.#table().id, key: 'own' });
  }

  /** Two functions of one kind, in a row or side by side, which only their text and their ends tell apart. */
  #twins(input) {
    const [op, settings] = this.functionSettings();
    const first = this.add(op, [input], settings);
    return this.add(op, [this.#dice.chance(0.5) ? first : input], settings);
  }

  /** Draws an operator over the table `input`. A join takes any table as its other side. */
  tableStep(input, op = this.#dice.weighted(TABLE_STEPS)) {
    const dice = this.#dice;
    if (op === 'regroup')
      return this.add(op, [input], {
        key: dice.weighted({ own: 1, one: 2, parity: 3 }),
        ...this.#fields(op),
      });
    if (op !== 'tableJoin') return this.add(op, [input], { salt: dice.int(0, 5) });
    const hasOn = dice.chance(0.5);
    const type = dice.pick(hasOn ? ['inner', 'left'] : ['inner', 'left', 'outer']);
    return this.add(op, [input, dice.pick(this.nodes.filter(isTable))], {
      hasOn,
      type,
      salt: dice.int(0, 5),
    });
  }

  /** Gives a table a `changes()` with a sink, or now and then with two. */
  watch(table) {
    const changes = this.add('changes', [table]);
    this.#dice.times(this.#dice.pick([1, 1, 1, 2]), () => this.add('sink', [changes]));
  }

  /** Draws a step after `input`, which may be joined or merged with one of `others`. */
  step(input, others = []) {
    const dice = this.#dice;
    const graph = new Graph(this.nodes);
    const hasTime = graph.hasTime(input);
    const alike = others.filter((other) => other !== input && graph.timing(other) === graph.timing(input));
    for (;;) {
      const op =
        (!this.nodes.some(isKeyed) && dice.theme.firstStep) ||
        dice.weighted({ ...STEPS, ...dice.theme.steps });
      const key = (isKeyed(input) && dice.theme.laterKeys) || dice.weighted({ own: 6, one: 3, parity: 1 });
      if (op === 'function') {
        const [kind, settings] = this.functionSettings();
        return this.add(kind, [input], settings);
      }
      if (op === 'twins') return this.#twins(input);
      if (op === 'query') return this.lookup(input);
      if (op === 'merge' && alike.length > 0) return this.add(op, [input, dice.pick(alike)]);
      if (op === 'merge' || (!hasTime && needsTime({ op }))) continue;
      const inputs = isJoin({ op }) ? [input, dice.pick(alike) ?? input] : [input];
      const node = this.make(op, inputs, { key, ...this.#keyedSettings(op, hasTime) });
      if (!isLikelyFixed(new Graph([...this.nodes, node]), node)) continue;
      this.nodes.push(node);
      return node;
    }
  }

  /** Gives a sink to the streams that nothing reads, but for some aggregates. */
  finish() {
    const graph = new Graph(this.nodes);
    for (const node of graph.nodes.slice()) {
      if (node.op === 'sink') continue;
      if (this.#dice.theme.tableSteps && isTable(node)) {
        const leadsNowhere = !node.name && graph.readers(node).length === 0;
        if (leadsNowhere || this.#dice.chance(0.3)) this.watch(node);
      }
      if (!isStream(node)) continue;
      const isRead = graph.readers(node).some((reader) => reader.node.op !== 'late');
      const share = node.op === 'aggregate' ? 0.15 : !isRead ? 1 : isKeyed(node) ? 0.1 : 0;
      if (this.#dice.chance(share)) this.add('sink', [node]);
    }
    return pruned(this.nodes);
  }
}

/** Where in a node the user's code can throw. */
function placesOf(node) {
  if (node.op in FUNCTIONS || node.op === 'eventTime') return ['fn'];
  if (node.op === 'where' || node.op === 'mapValues') return ['fn'];
  if (node.op === 'tableJoin') return node.hasOn ? ['on'] : [];
  if (node.op === 'table') return ['key', 'value', 'value', ...(node.isVersioned ? ['version'] : [])];
  if (!isKeyed(node) && node.op !== 'regroup') return [];
  if (node.op === 'bolt')
    return ['key', 'execute', 'execute', 'execute', ...(node.timer ? ['timer', 'timer'] : [])];
  const numbers = node.fields?.some((kind) => kind !== 'count' && !followsArrival(kind)) ? ['number'] : [];
  return ['key', ...numbers, ...(node.fields?.includes('reducer') ? Array(5).fill('reduce') : [])];
}

/** Makes the code of some nodes throw, and of some change its row where it may. */
function withHabits(dice, nodes, flaws) {
  const graph = new Graph(nodes);
  const places = nodes.flatMap((node) => placesOf(node).map((where) => ({ node, where })));
  const chosen = dice.times(flaws, () => (dice.theme.flawsLast ? places.at(-1) : dice.pick(places)));
  return nodes.map((node) => {
    const owns = graph.ownsRows(node);
    const where = chosen.find((place) => place?.node === node)?.where;
    const spoils =
      !takesTables(node) && (owns || where === 'reduce' || where === 'execute') && dice.chance(0.5);
    return {
      ...node,
      ...(['map', 'flatMap', 'mapAsync'].includes(node.op) && owns && dice.chance(0.5) && { inPlace: true }),
      ...(where && { bad: { where, every: dice.int(2, 5), at: dice.int(0, 4), spoils } }),
    };
  });
}

function drawOnce(dice, ids) {
  const builder = new Builder(dice, [], ids);
  const { theme } = dice;
  const timing = dice.weighted(theme.timings);
  const streams = dice
    .times(dice.chance(theme.twoSources) ? 2 : 1, () => {
      let input = builder.source();
      if (dice.chance(0.15)) {
        const [op, settings] = builder.functionSettings();
        input = builder.add(op, [input], settings);
      }
      if (timing !== 'event') return [timing === 'none' ? input : builder.add('processingTime', [input])];
      return (dice.chance(theme.twoEventTimes) ? ['t', 'u'] : ['t']).map((field) =>
        builder.eventTime(input, field),
      );
    })
    .flat();
  for (let steps = Math.max(1, streams.length + dice.pick(theme.moreSteps)); steps > 0; steps--) {
    const graph = new Graph(builder.nodes);
    const unread = streams.filter((node) => graph.readers(node).every((reader) => reader.node.op === 'late'));
    const input = (dice.chance(0.8) && unread[0]) || dice.pick(streams);
    streams.push(...[builder.step(input, streams)].filter(isStream));
  }
  const tables = () => builder.nodes.filter(isTable);
  if (theme.tableSteps && tables().length === 0) return [];
  for (let steps = dice.pick(theme.tableSteps ?? []); steps > 0; steps--)
    builder.tableStep(dice.chance(0.6) ? tables().at(-1) : dice.pick(tables()));
  if (theme.tableSteps && dice.chance(0.15)) builder.lookup(dice.pick(streams));
  return withHabits(dice, builder.finish(), dice.pick(theme.flaws));
}

/** `ids` counts the ids that are taken. */
export function drawProgram(dice, ids) {
  for (;;) {
    ids.last = 0;
    const nodes = drawOnce(dice, ids);
    if (new Graph(nodes).isValid) return nodes;
  }
}
