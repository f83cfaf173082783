// A generated program as JavaScript. The engine runs the whole text; the model calls the user's functions one by one.
import { isKeyed, takesTables } from './graph.mjs';

/** The user's code takes rows of any shape, so that any step can follow any other. */
const HELPERS = `const size = (x) => typeof x === 'number' ? Math.floor(x) : Object.values(x instanceof Object ? x : {}).reduce((n, y) => n + size(y), 0);
const keyOf = (r) => r.k ?? r.key ?? keyOf(r.row);`;

export const THROWN = 'a bad row';
const KEYS = { own: 'keyOf(r)', one: "'all'", parity: 'size(r) % 2' };

/** The statement that throws on some rows, if the node has its flaw at this place. */
function flaw({ bad }, where, number = 'size(r)') {
  if (bad?.where !== where) return '';
  const spoil = bad.spoils && where !== 'timer' ? 'r.v = 1000; ' : '';
  return `if (${number} % ${bad.every} === ${bad.at % bad.every}) { ${spoil}throw new Error('${THROWN}'); } `;
}

/** The comment gives each function a text of its own, as functions that people write have. */
const fn = (node, where, result, first = '', tag = '') =>
  `(r) => { /* ${node.id}${tag} */ ${first}${flaw(node, where)}return ${result}; }`;

export function rowFunction(node) {
  const change = `${node.inPlace ? '' : 'r = { ...r }; '}r.v = (size(r) + ${node.id}) % 50; `;
  switch (node.op) {
    case 'filter':
      return fn(node, 'fn', `size(r) % 5 !== ${node.id % 5}`);
    case 'peek':
      return fn(node, 'fn', 'false');
    case 'flatMap':
      return fn(node, 'fn', '[r, { ...r, v: r.v + 1 }].slice(r.v % 5 === 0 ? 2 : r.v % 2)', change);
    case 'eventTime':
      return fn(node, 'fn', `r.${node.field}`);
    default:
      return fn(node, 'fn', 'r', change);
  }
}

export const keyFunction = (node, port) =>
  fn(node, port === 0 ? 'key' : 'no flaw', KEYS[node.key], '', 'ab'[port]);

const DECIMAL = '((size(r) % 13 - 6) / 4).toFixed(size(r) % 3)';
const SCORE = '[size(r) % 2, String(size(r) % 12)]';
/** What an aggregator takes of a row, where that is not its size. */
const VALUES = {
  countDistinct: 'size(r) % 4',
  approxDistinct: 'size(r) % 4',
  sumDecimal: DECIMAL,
  minDecimal: DECIMAL,
  maxDecimal: DECIMAL,
  minBy: SCORE,
  maxBy: SCORE,
  topK: SCORE,
};

export const numberFunction = (node, kind) => fn(node, 'number', VALUES[kind] ?? 'size(r)');
export const reduceFunction = (node) =>
  `(seen, r) => { seen.push(size(r)); ${flaw(node, 'reduce')}return seen; }`;

/** Keys that tables have, and one that matches nothing. */
const PARENTS = "['a', 'b', 'all', 0, 1, null]";

/** A function of `table` or of an operator over tables. A deploy changes it by its node's `salt`. */
export function tableFunction(node, role) {
  const salted = `(size(r) + ${node.salt ?? 0})`;
  const result = {
    value: 'size(r) % 4 === 0 ? null : { k: keyOf(r), v: size(r) % 50 }',
    version: 'size(r) % 7',
    key: node.key === 'own' ? 'k' : KEYS[node.key],
    on: `${PARENTS}.at(${salted} % 6)`,
    fn: node.op === 'where' ? `${salted} % 3 > 0` : `${salted} % 6 === 0 ? null : { v: ${salted} % 9 }`,
  }[role];
  return fn(node, role, result).replace('(r)', '(r, k)');
}

function setTimer(timer, base) {
  if (!timer) return '';
  return `c.timers.set(${base} + ${timer.after}, { clock: '${timer.clock}' }); `;
}

/** One that `traces` shows the order of a key's rows in its value. Any other only counts them. */
export function boltFactory(node) {
  const { traces, timer, rearm, emits } = node;
  const now = (clock) => (clock === 'wall' ? 'c.now' : 'c.time');
  const execute = [
    `const seen = ${traces ? '((c.state.get() ?? 0) * 7 + size(r)) % 101' : '(c.state.get() ?? 0) + 1'}; `,
    traces ? 'if (seen % 7 === 0) c.state.delete(); else c.state.set(seen); ' : 'c.state.set(seen); ',
    traces && timer
      ? `c.timers.delete(${now(timer.clock)} + ${timer.after - 1}, { clock: '${timer.clock}' }); `
      : '',
    setTimer(timer, now(timer?.clock)),
    `const out = { k: keyOf(r), v: ${traces ? 'seen' : 'size(r) % 50'} }; `,
    'c.emit(out); out.v++; '.repeat(emits),
    flaw(node, 'execute'),
  ];
  // With a timer on each clock, each kind sets the other.
  const crosses = rearm && timer && rearm.clock !== timer.clock;
  const onTimer = [
    'c.emit({ k: c.key, v: c.state.get() ?? 0, at: time }); ',
    crosses
      ? `if (c.clock === '${timer.clock}') ${setTimer(rearm, now(rearm.clock))}else ${setTimer(timer, now(timer.clock))}`
      : setTimer(rearm, 'time'),
    flaw(node, 'timer', 'time'),
  ];
  return `() => ({ /* ${node.id} */\n    execute(r, c) { ${execute.join('')}},\n    onTimer(time, c) { ${onTimer.join('')}} })`;
}

function aggregator(node, kind) {
  if (kind === 'count' || kind === 'last') return `L.${kind}()`;
  if (kind === 'reducer') return `L.reducer({ init: [], reduce: ${reduceFunction(node)} })`;
  const number = numberFunction(node, kind);
  const subtract = node.op === 'regroup' ? ', subtract: (a, b) => a ^ b' : '';
  if (kind === 'combiner')
    return `L.combiner({ zero: 0, init: ${number}, combine: (a, b) => a ^ b${subtract} })`;
  if (kind === 'topK') return `L.topK(2, ${number})`;
  if (kind === 'quantile') return `L.quantile(${number}, 0.7)`;
  return `L.${kind}(${number})`;
}

function aggregators(node) {
  if (!node.isObject) return aggregator(node, node.fields[0]);
  return `{ ${node.fields.map((kind) => `${kind}: ${aggregator(node, kind)}`).join(', ')} }`;
}

function windowKind({ op, size, slide }) {
  if (op === 'session') return `L.session(${size})`;
  const suffix = op === 'countWindow' ? 'Count' : '';
  return slide === size ? `L.tumbling${suffix}(${size})` : `L.sliding${suffix}(${size}, ${slide})`;
}

function expression(graph, node) {
  const { op, name, ttl } = node;
  const streams = graph
    .inputs(node)
    .map(({ id, op }) => (op === 'aggregate' && !takesTables(node) ? `s${id}.newValues()` : `s${id}`));
  const grouped = isKeyed(node) ? streams.map((s, port) => `${s}.groupBy(${keyFunction(node, port)})`) : [];
  const options = (given) => JSON.stringify(given);
  const [input] = streams;
  switch (op) {
    case 'source':
      return `p.source('${name}', source, ${options({ bootstrap: node.bootstrap })})`;
    case 'sink':
      return `${input}.sink('${name}', sink)`;
    case 'late':
    case 'processingTime':
    case 'changes':
      return `${input}.${op}()`;
    case 'merge':
      return `${input}.merge(${streams[1]})`;
    case 'mapAsync':
      return `${input}.mapAsync(async ${rowFunction(node)}, ${options({ concurrency: 2, retries: node.retries })})`;
    case 'eventTime':
      return `${input}.eventTime(${rowFunction(node)}, ${options({ lag: node.lag, idleAfter: node.idleAfter })})`;
    case 'query':
      return `${input}.stateQuery(s${node.table}, ${keyFunction(node, 0)})`;
    case 'aggregate':
      return `${grouped[0]}.persistentAggregate('${name}', ${aggregators(node)}, ${options({ ttl })})`;
    case 'window':
    case 'session':
    case 'countWindow':
      return node.isLive
        ? `${grouped[0]}.window(${windowKind(node)}).table('${name}', ${aggregators(node)}, ${options({ keep: node.keep })})`
        : `${grouped[0]}.window(${windowKind(node)}).aggregate('${name}', ${aggregators(node)})`;
    case 'dedupe':
      return `${grouped[0]}.dedupe('${name}', ${options({ ttl })})`;
    case 'bolt':
      return node.version > 1
        ? `${grouped[0]}.statefulBolt('${name}', ...versioned(${node.version}, ${boltFactory(node)}, ${options({ order: node.order, ttl })}))`
        : `${grouped[0]}.statefulBolt('${name}', ${boltFactory(node)}, ${options({ order: node.order, ttl })})`;
    case 'join':
    case 'asOf': {
      const [left, right] = node.isSwapped ? grouped.reverse() : grouped;
      return `${left}.${op === 'join' ? op : 'joinAsOf'}('${name}', ${right}, ${options({ within: node.within, type: node.type })})`;
    }
    case 'table': {
      const version = node.isVersioned ? `, version: ${tableFunction(node, 'version')}` : '';
      return `${grouped[0]}.table('${name}', { value: ${tableFunction(node, 'value')}${version} })`;
    }
    case 'where':
    case 'mapValues':
      return `${input}.${op === 'where' ? 'filter' : op}(${tableFunction(node, 'fn')})`;
    case 'regroup':
      return `${input}.groupBy(${tableFunction(node, 'key')}).aggregate('${name}', ${aggregators(node)})`;
    case 'tableJoin': {
      const on = node.hasOn ? `, on: ${tableFunction(node, 'on')}` : '';
      return `${input}.join('${name}', ${streams[1]}, { type: '${node.type}'${on} })`;
    }
    default:
      return `${input}.${op}(${rowFunction(node)})`;
  }
}

/** An expression that needs `L` (the library), `source`, `sink` and the helpers. */
export function programText(graph) {
  const lines = graph.nodes.map((node) => `  const s${node.id} = ${expression(graph, node)};\n`);
  return `L.pipeline('generated', (p) => {\n${lines.join('')}})`;
}

/** The same bolt with its values in the form of a later version. It throws on a value of any other. */
function versioned(version, factory, options) {
  const open = (value, wanted) => {
    if (value !== undefined && (value.version ?? 1) !== wanted) throw new Error('a value of another version');
    return value?.held ?? value;
  };
  const callOf = (call) => ({
    ...call,
    state: {
      ...call.state,
      get: () => open(call.state.get(), version),
      set: (held) => call.state.set({ version, held }),
    },
  });
  const wrapped = (bolt) => ({
    execute: (row, call) => bolt.execute(row, callOf(call)),
    onTimer: (time, call) => bolt.onTimer(time, callOf(call)),
  });
  const migrate = (value, from) => ({ version, held: open(value, from) });
  return [() => wrapped(factory()), { ...options, version, migrate }];
}

export const helpersText = HELPERS;
const helpers = new Function(`${HELPERS}\nreturn { size, keyOf };`)();

export function evaluate(text, scope = {}) {
  const names = { ...helpers, versioned, ...scope };
  return new Function(...Object.keys(names), `return ${text};`)(...Object.values(names));
}

const compiled = new Map();

/** There are only so many texts of single functions, so each is compiled once. */
export function compile(text) {
  if (compiled.size > 20_000) compiled.clear();
  if (!compiled.has(text)) compiled.set(text, evaluate(text));
  return compiled.get(text);
}
