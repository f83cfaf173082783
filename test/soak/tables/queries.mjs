// Random graphs of table operators. Each table is written twice: as a call of Leister, and as a SQL query that gives
// its key `k` and its value `v` as JSON text. Any list of numbers makes a graph, so fast-check can shrink it.

/** A column is the path to a whole number or null inside a value. `KEY` stands for the key. */
const KEY = 'key';
const js = (path) => (path === KEY ? 'k' : `(v${path.map((field) => `?.${field}`).join('')} ?? null)`);
const sql = (path) => (path === KEY ? 't.k' : `(t.v ->> '$${path.map((field) => `.${field}`).join('')}')`);
const under = (field, columns) => columns.map((path) => [field, ...path]);

const ROW = [['g'], ['n']];
const ROW_SQL = `json_object('g', g, 'n', n)`;

/** Hands out a step's numbers as choices. */
function chooser(numbers) {
  let used = 0;
  return (items) => items[numbers[used++ % numbers.length] % items.length];
}

/** Each gives the call, the SQL for its result as JSON, and whether that is a column. `rows` selects its group again. */
const AGGREGATORS = {
  count: () => ['L.count()', 'count(*)', true],
  sum: (c) => [`L.sum((v) => ${js(c)})`, `coalesce(sum(${sql(c)}), 0)`, true],
  min: (c) => [`L.min((v) => ${js(c)})`, `json_quote(min(${sql(c)}))`, true],
  max: (c) => [`L.max((v) => ${js(c)})`, `json_quote(max(${sql(c)}))`, true],
  mean: (c) => [`L.mean((v) => ${js(c)})`, `number_text(avg(${sql(c)}))`, false],
  distinct: (c) => [`L.countDistinct((v) => ${js(c)})`, `count(DISTINCT ${sql(c)})`, true],
  top: (c, rows) => [
    `L.topK(2, (v) => ${js(c)})`,
    `(SELECT json_group_array(json(v) ORDER BY score DESC, v) FROM
       (SELECT v, ${sql(c)} AS score FROM ${rows} AND score IS NOT NULL ORDER BY score DESC, v LIMIT 2))`,
    false,
  ],
  odd: (c) => [
    `L.combiner({ zero: 0, init: (v) => ${js(c)} & 1, combine: (a, b) => a + b, subtract: (a, b) => a - b })`,
    `coalesce(sum(${sql(c)} & 1), 0)`,
    true,
  ],
};

/** `keyed` is a query of rows with their group in `grp`. */
function aggregation(pick, columns, keyed) {
  const count = pick([0, 0, 1, 2, 3]);
  const kinds = new Set(Array.from({ length: count || 1 }, () => pick(Object.keys(AGGREGATORS))));
  const fields = [...kinds].map((kind) => {
    const column = pick(columns) ?? ['nothing'];
    const [call, json, isColumn] = AGGREGATORS[kind](column, `(${keyed}) t WHERE t.grp IS own`);
    return { kind, call, json, isColumn };
  });
  const value = count
    ? `json_object(${fields.map(({ kind, json }) => `'${kind}', json(${json})`).join(', ')})`
    : `json(${fields[0].json})`;
  return {
    call: count ? `{ ${fields.map(({ kind, call }) => `${kind}: ${call}`).join(', ')} }` : fields[0].call,
    query: `SELECT own AS k, ${value} AS v FROM (SELECT grp AS own, v FROM (${keyed})) t GROUP BY own`,
    columns: fields.filter(({ isColumn }) => isColumn).map(({ kind }) => (count ? [kind] : [])),
  };
}

const latest = (source, key, order) =>
  `SELECT k, v FROM (SELECT ${key} AS k, ${ROW_SQL} AS v, gone, row_number() OVER (PARTITION BY ${key} ORDER BY ${order}) AS place
     FROM input WHERE source = '${source}') WHERE place = 1 AND NOT gone`;
const VALUE = 'value: (r) => (r.gone ? null : { g: r.g, n: r.n })';

/** Steps that make a table of a source. Rows of one `id` share a partition, and those of one `j` need not. */
const ROOTS = {
  table: ({ name, source }) => ({
    code: `${source}.groupBy((r) => r.id).table('${name}', { ${VALUE} })`,
    query: latest(source, 'id', 'offset DESC'),
    columns: ROW,
  }),
  versioned: ({ name, source }) => ({
    code: `${source}.groupBy((r) => r.j).table('${name}', { ${VALUE}, version: (r) => r.version })`,
    query: latest(source, 'j', `version DESC, gone DESC, ${ROW_SQL} DESC`),
    columns: ROW,
  }),
  persistentAggregate({ name, source, pick }) {
    const keyed = `SELECT g AS grp, ${ROW_SQL} AS v FROM input WHERE source = '${source}'`;
    const { call, ...rest } = aggregation(pick, ROW, keyed);
    const grouped = `${source}.map(({ g, n }) => ({ g, n })).groupBy((v) => v.g)`;
    return { code: `${grouped}.persistentAggregate('${name}', ${call})`, ...rest };
  },
};

/** A column of the input, or what is left of it after a division, which makes rows meet. */
function expression(pick, { columns }) {
  const column = pick([...columns, ...columns, KEY]);
  const divisor = pick([0, 0, 2, 3]);
  if (!divisor) return { js: js(column), sql: sql(column) };
  return { js: `((${js(column)} ?? 0) % ${divisor} + 0)`, sql: `(coalesce(${sql(column)}, 0) % ${divisor})` };
}

function join({ name, input, other, pick }, type, isManyToOne) {
  const on = isManyToOne && expression(pick, input);
  const how = { inner: 'INNER', left: 'LEFT', outer: 'FULL' }[type];
  return {
    code: `${input.name}.join('${name}', ${other.name}, { type: '${type}'${on ? `, on: (v, k) => ${on.js}` : ''} })`,
    query: `SELECT coalesce(t.k, iif(t.v IS NULL, o.k, NULL)) AS k, json_object('left', json(t.v), 'right', json(o.v)) AS v
      FROM ${input.name} t ${how} JOIN ${other.name} o ON ${on ? `o.k = ${on.sql}` : 'o.k IS t.k'}`,
    columns: [...under('left', input.columns), ...under('right', other.columns)],
  };
}

/** Steps that make a table of tables. */
const STEPS = {
  filter({ input, pick }) {
    const [test, unwanted] = [expression(pick, input), pick([0, 1])];
    return {
      code: `${input.name}.filter((v, k) => ${test.js} !== ${unwanted})`,
      query: `SELECT k, v FROM ${input.name} t WHERE ${test.sql} IS NOT ${unwanted}`,
      columns: input.columns,
      isUnnamed: true,
    };
  },
  mapValues({ input, pick }) {
    const [g, n, isBare] = [expression(pick, input), expression(pick, input), pick([false, true])];
    const value = isBare ? `json_quote(${n.sql})` : `json_object('g', ${g.sql}, 'n', ${n.sql})`;
    return {
      code: `${input.name}.mapValues((v, k) => ${isBare ? n.js : `({ g: ${g.js}, n: ${n.js} })`})`,
      query: `SELECT k, ${value} AS v FROM ${input.name} t`,
      columns: isBare ? [[]] : ROW,
      isUnnamed: true,
    };
  },
  aggregate({ name, input, pick }) {
    const key = pick([true, true, true, false]) && expression(pick, input);
    const keyed = `SELECT ${key ? key.sql : 'NULL'} AS grp, v FROM ${input.name} t`;
    const { call, ...rest } = aggregation(pick, input.columns, keyed);
    return {
      code: `${input.name}${key ? `.groupBy((v, k) => ${key.js})` : ''}.aggregate('${name}', ${call})`,
      ...rest,
    };
  },
  'join by key': (step) => join(step, step.pick(['inner', 'left', 'outer']), false),
  'join many to one': (step) => join(step, step.pick(['inner', 'left']), true),
  'table of changes': ({ name, input }) => ({
    code: `${input.name}.changes().groupBy((c) => c.key).table('${name}', { value: (c) => (c.op === 'delete' ? null : { is: c.after }) })`,
    query: `SELECT k, json_object('is', json(v)) AS v FROM ${input.name}`,
    columns: under('is', input.columns),
  }),
};

export const SOURCES = ['a', 'b'];
export const ROOT_KINDS = Object.keys(ROOTS);
export const STEP_KINDS = Object.keys(STEPS);

/** Takes steps as { kind, choices, isWatched }. A table that is watched has a sink of its changes. */
export function tablesOf(steps) {
  const tables = [];
  for (const { kind, choices, isWatched } of steps) {
    const pick = chooser(choices);
    const name = `t${tables.length}`;
    const [input, other] = [pick([...tables.slice(-2), ...tables]), pick(tables)];
    const made = (ROOTS[kind] ?? STEPS[kind])({ name, pick, input, other, source: pick(SOURCES) });
    tables.push({ name, kind, isWatched, ...made });
  }
  // A table without a name that nothing reads would lead nowhere.
  const isRead = ({ name }) => tables.some(({ code }) => new RegExp(`(^|, )${name}\\b`).test(code));
  return tables.map((table) => ({
    ...table,
    sink: table.isWatched || (table.isUnnamed && !isRead(table)) ? `${table.name}-changes` : undefined,
  }));
}

/** An expression that needs `L` (the library), `source` and `sink`. */
export function programText(tables) {
  const used = SOURCES.filter((name) => tables.some(({ code }) => code.startsWith(`${name}.`)));
  const lines = [
    ...used.map((name) => `const ${name} = p.source('${name}', source);`),
    ...tables.flatMap(({ name, code, sink }) => [
      `const ${name} = ${code};`,
      ...(sink ? [`${name}.changes().sink('${sink}', sink);`] : []),
    ]),
  ];
  return `L.pipeline('tables', (p) => {\n${lines.map((line) => `  ${line}\n`).join('')}})`;
}
