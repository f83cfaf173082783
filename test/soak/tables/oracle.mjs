// What SQLite says that the tables hold, and how they changed.
import Database from 'better-sqlite3';

/** Takes rows as { source, offset, ...row }. Gives, by name, each table's values as JSON text by their key's. */
export function oracleOf(tables) {
  const db = new Database(':memory:');
  // SQLite prints a fraction in a way of its own, and the text decides ties in topK.
  db.function('number_text', (number) => JSON.stringify(number));
  db.exec('CREATE TABLE input (source, offset INT, id INT, j INT, g INT, n INT, version INT, gone INT)');
  const insert = db.prepare('INSERT INTO input VALUES (@source, @offset, @id, @j, @g, @n, @version, @gone)');
  const steps = tables.map(({ name, query }) => {
    db.exec(`CREATE TABLE ${name} (k, v TEXT)`);
    return { name, fill: db.prepare(`INSERT INTO ${name} ${query} RETURNING json_quote(k), v`).raw() };
  });
  return {
    over(rows) {
      for (const { name } of [{ name: 'input' }, ...tables]) db.exec(`DELETE FROM ${name}`);
      for (const row of rows) insert.run({ ...row, gone: Number(row.gone) });
      return new Map(steps.map(({ name, fill }) => [name, new Map(fill.all())]));
    },
    close: () => db.close(),
  };
}

/** One change for each key whose value differs. */
export function netChanges(before, after) {
  const valueIn = (table, key) => JSON.parse(table.get(key) ?? 'null');
  return [...new Set([...before.keys(), ...after.keys()])]
    .filter((key) => before.get(key) !== after.get(key))
    .map((key) => ({
      op: !before.has(key) ? 'insert' : after.has(key) ? 'update' : 'delete',
      key: JSON.parse(key),
      before: valueIn(before, key),
      after: valueIn(after, key),
    }));
}
