export function add(deltas, key, amount) {
  const cell = deltas.get(key);
  if (cell) cell.value += amount;
  else deltas.set(key, { value: amount });
}

/** A running total per key; `fold` adds one line to the batch's deltas. */
function totals(db, fold) {
  db.exec('CREATE TABLE IF NOT EXISTS totals (key TEXT PRIMARY KEY, value INTEGER) WITHOUT ROWID');
  const upsert = db.prepare(
    'INSERT INTO totals VALUES (?, ?) ON CONFLICT DO UPDATE SET value = value + excluded.value',
  );
  const deltas = new Map();
  return {
    read: (line) => fold(line, deltas),
    save() {
      // In key order, neighbouring writes share B-tree pages.
      for (const key of [...deltas.keys()].sort()) upsert.run(key, deltas.get(key).value);
      deltas.clear();
    },
    results: () => db.prepare('SELECT key, value FROM totals').raw().iterate(),
  };
}

export const words = ({ db }) =>
  totals(db, (line, deltas) => {
    for (const word of line.split(' ')) add(deltas, word, 1);
  });

export const keys = ({ db }) =>
  totals(db, (line, deltas) => {
    const { user, amount } = JSON.parse(line);
    add(deltas, user, amount);
  });
