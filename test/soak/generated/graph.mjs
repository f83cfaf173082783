// A generated program is a list of nodes as plain data, upstream first: { id, op, from: [ids], name, ... }.
// This says what follows from the list. A node keeps its id through every deploy, which the engine is never told.

const KEYED = new Set([
  'aggregate',
  'window',
  'session',
  'countWindow',
  'join',
  'asOf',
  'dedupe',
  'bolt',
  'query',
  'table',
]);
/** These take tables. The first two store nothing, and the others are computed from their inputs. */
const OVER_TABLES = ['where', 'mapValues', 'regroup', 'tableJoin', 'changes'];
/** These hand on the very object that they got. */
const PASSING = new Set(['filter', 'peek', 'eventTime', 'late', 'processingTime', 'merge']);

export const isJoin = (node) => node.op === 'join' || node.op === 'asOf';
export const needsTime = (node) => isJoin(node) || node.op === 'window' || node.op === 'session';
export const isKeyed = (node) => KEYED.has(node.op);
export const takesTables = (node) => OVER_TABLES.includes(node.op);
export const isComputed = (node) => OVER_TABLES.indexOf(node.op) >= 2;
export const isTable = (node) =>
  node.isLive || ['aggregate', 'table'].includes(node.op) || (takesTables(node) && node.op !== 'changes');
export const isStream = (node) => node.op === 'aggregate' || (!isTable(node) && node.op !== 'changes');
export const isState = (node) =>
  (isKeyed(node) && node.op !== 'query') || (isComputed(node) && isTable(node));
export const namesOf = (nodes) => nodes.flatMap(({ name }) => name ?? []);
export const followsArrival = (kind) => kind === 'last' || kind === 'reducer';
export const waitsInSession = (kind) => kind === 'reducer' || kind === 'countDistinct';

export class Graph {
  #byId = new Map();
  #readers = new Map();
  #timings = new Map();

  constructor(nodes) {
    this.nodes = nodes;
    for (const node of nodes) {
      this.#byId.set(node.id, node);
      this.#readers.set(node.id, []);
      node.from.forEach((id, port) => this.#readers.get(id)?.push({ node, port }));
      this.#timings.set(node.id, this.#timingOf(node));
    }
  }

  #timingOf({ op, from }) {
    if (op === 'eventTime') return 'event';
    if (op === 'processingTime') return 'processing';
    if (op === 'source' || op === 'late' || op === 'table' || takesTables({ op })) return 'none';
    const timings = new Set(from.map((id) => this.#timings.get(id)));
    return timings.size === 1 ? [...timings][0] : 'mixed';
  }

  node = (id) => this.#byId.get(id);
  named = (name) => this.nodes.find((node) => node.name === name);
  all = (op) => this.nodes.filter((node) => node.op === op);
  inputs = (node) => node.from.map(this.node);
  /** Who takes a node's rows, and on which of its inputs. */
  readers = (node) => this.#readers.get(node.id);
  tableReaders = (node) => this.readers(node).filter((reader) => takesTables(reader.node));
  streamReaders = (node) => this.readers(node).filter((reader) => !takesTables(reader.node));
  /** The named table that a table is, or is made of. */
  rootOf = (id) => (this.node(id).name ? this.node(id) : this.rootOf(this.node(id).from[0]));
  timing = (node) => this.#timings.get(node.id);
  hasTime = (node) => this.timing(node) !== 'none';

  /** One for each path, so a node may come twice. */
  above = (node) => this.inputs(node).flatMap((input) => [input, ...this.above(input)]);
  below = (node) => this.readers(node).flatMap((reader) => [reader.node, ...this.below(reader.node)]);

  /** As `below`, short of operators over tables. */
  streamsBelow = (node) =>
    this.streamReaders(node).flatMap((reader) => [reader.node, ...this.streamsBelow(reader.node)]);

  /** The nearest named nodes upstream. */
  feeders = (node) => this.inputs(node).flatMap((input) => (input.name ? [input] : this.feeders(input)));

  /** The nodes whose rows have the time that this one gives. */
  timedBy(node) {
    return this.readers(node)
      .filter((reader) => !['late', 'eventTime', 'processingTime'].includes(reader.node.op))
      .flatMap((reader) => [reader.node, ...this.timedBy(reader.node)]);
  }

  ttl(node) {
    return node.ttl ? { ms: node.ttl, clock: this.timing(node) === 'event' ? 'event' : 'wall' } : undefined;
  }

  /** Whether its rows wait for the watermark. */
  waits(node) {
    if (node.op === 'asOf') return true;
    if (node.op === 'session') return node.fields.some(waitsInSession);
    if (node.op === 'bolt' && node.order) return node.order === 'eventTime';
    return this.ttl(node)?.clock === 'event';
  }

  keepsWatermark(node) {
    return (
      isState(node) &&
      (isStream(node) || node.isLive) &&
      node.op !== 'countWindow' &&
      (node.op !== 'aggregate' || Boolean(node.ttl))
    );
  }

  /** Whether the result depends on the order in which a key's rows arrive. */
  needsArrivalOrder(node) {
    const { op, fields } = node;
    if (op === 'session') return fields.includes('last');
    if (op === 'table') return !node.isVersioned;
    if (this.waits(node)) return false;
    if (op !== 'bolt')
      return op === 'countWindow' || op === 'dedupe' || Boolean(fields?.some(followsArrival));
    const keepsRowTime =
      this.ttl(node)?.clock === 'event' || (node.timer?.clock === 'wall' && this.hasTime(node));
    return node.traces || keepsRowTime;
  }

  /** Whether the result depends on the order of waiting rows that have one key and one time. */
  needsTieOrder(node) {
    if (node.op === 'bolt') return node.traces;
    if (!['session', 'dedupe', 'aggregate'].includes(node.op)) return false;

    if (node.op === 'session') return node.fields.includes('reducer');
    return node.op === 'dedupe' || node.fields.some(followsArrival) || this.streamReaders(node).length > 0;
  }

  /** Whether the manual says that the result depends on where batches are cut. */
  dependsOnCuts(node) {
    if (node.op === 'aggregate') return !this.waits(node) && this.streamReaders(node).length > 0;
    if (takesTables(node)) return Boolean(node.bad);
    if (node.op === 'query')
      return this.above(this.node(node.table)).some((other) => other.op === 'source' && !other.bootstrap);
    if (node.op !== 'bolt' || !node.timer) return false;
    return !this.waits(node) || node.timer.clock === 'wall' || node.rearm?.clock === 'wall';
  }

  /** Whether no other branch has the objects that come into this node, so that it may change them. */
  ownsRows(node) {
    return this.inputs(node).every(
      (input) => this.readers(input).length === 1 && (!PASSING.has(input.op) || this.ownsRows(input)),
    );
  }

  /** Whether Leister accepts the program, and the program keeps the manual's rules. */
  get isValid() {
    const seen = new Set();
    const isInOrder = this.nodes.every((node) => {
      const needed = node.op === 'query' ? [...node.from, node.table] : node.from;
      return needed.every((id) => seen.has(id)) && seen.add(node.id);
    });
    return isInOrder && this.nodes.length > 0 && this.nodes.every((node) => this.#allows(node));
  }

  #allows(node) {
    const { op } = node;
    if (this.timing(node) === 'mixed') return false;
    const takes = (input) =>
      takesTables(node) ? isTable(input) : isStream(input) || (op === 'sink' && input.op === 'changes');
    if (!this.inputs(node).every(takes)) return false;
    if (op !== 'sink' && !isState(node) && this.readers(node).length === 0) return false;
    const inSender =
      node.bad?.spoils && !['reduce', 'execute', 'timer', 'value', 'version'].includes(node.bad.where);
    if ((node.inPlace || inSender) && !this.ownsRows(node)) return false;
    // Which partners a join still has depends on when they are forgotten.
    if (op === 'tableJoin' && node.from.some((id) => this.rootOf(id).keep !== undefined)) return false;
    if (op === 'late') return this.inputs(node)[0].op === 'eventTime';
    if (op === 'query') return !this.node(node.table).ttl;
    if (op === 'eventTime' || op === 'processingTime') {
      const above = this.above(node);
      const sources = above.filter((other) => other.op === 'source');
      if (above.some((other) => isKeyed(other) || other.bootstrap)) return false;
      return !this.hasTime(this.inputs(node)[0]) && new Set(sources).size === sources.length;
    }
    const usesEventTime = [node.order, node.timer?.clock, node.rearm?.clock].some((x) =>
      x?.startsWith('event'),
    );
    return this.hasTime(node) || !(usesEventTime || needsTime(node));
  }
}

/** Drops the nodes that have lost an input, and then those that lead nowhere. */
export function pruned(nodes) {
  const fed = [];
  for (const node of nodes) {
    const needed = node.op === 'query' ? [...node.from, node.table] : node.from;
    if (needed.every((id) => fed.some((other) => other.id === id))) fed.push(node);
  }
  const kept = [];
  for (const node of fed.reverse()) {
    const isRead = kept.some((other) => other.from.includes(node.id));
    if (isRead || node.op === 'sink' || isState(node)) kept.unshift(node);
  }
  return kept;
}

/** Takes a node out, and gives its readers its first input. */
export function bypassed(nodes, id) {
  const input = nodes.find((node) => node.id === id)?.from[0];
  return nodes
    .filter((node) => node.id !== id && !(node.op === 'late' && node.from[0] === id))
    .map((node) => ({ ...node, from: node.from.map((other) => (other === id ? input : other)) }));
}
