// Compares what the engine left with what the model has.
import { shownStates } from './model/run.mjs';

export class Disagreement extends Error {}

/** The model keeps a key that is an array as its JSON. */
const sortedFields = (name, value) =>
  name === 'key' && Array.isArray(value)
    ? JSON.stringify(value)
    : value instanceof Object && !Array.isArray(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value;
const textOf = (value) => JSON.stringify(value, sortedFields);

function requireSameBag(what, actual, expected) {
  const extra = [...actual];
  const missing = expected.filter((text) => !(extra.includes(text) && extra.splice(extra.indexOf(text), 1)));
  if (extra.length + missing.length === 0) return;
  const lines = [
    ...missing.map((text) => `only the model:  ${text}`),
    ...extra.map((text) => `only the engine: ${text}`),
  ];
  throw new Disagreement([`${what} differs.`, ...lines.slice(0, 12)].join('\n  '));
}

/** The rows of each lane must come in their order, whatever comes between them. */
function requireLanes(name, actual, items) {
  const reached = new Map();
  for (const { row, lanes } of items) {
    for (const lane of lanes) {
      const place = actual.indexOf(textOf(row), reached.get(lane) ?? 0);
      reached.set(lane, place + 1);
      if (place >= 0) continue;
      const wanted = items.filter((item) => item.lanes.includes(lane)).map((item) => textOf(item.row));
      throw new Disagreement(
        `The order of the sink "${name}" differs.\n  the model:  ${wanted}\n  the engine: ${actual}`,
      );
    }
  }
}

/** What is left of changes as { key, before, after }, where each side is a list of one value or none. */
function sumOf(name, changes) {
  const rows = [];
  for (const { key, before, after } of changes) {
    for (const value of before) {
      const place = rows.indexOf(textOf({ key, value }));
      if (place < 0)
        throw new Disagreement(
          `The sink "${name}" is told to take back what it lacks.\n  ${textOf({ key, value })}`,
        );
      rows.splice(place, 1);
    }
    rows.push(...after.map((value) => textOf({ key, value })));
  }
  return rows;
}

const sidesOf = ({ op, key, before, after }) => ({
  key,
  before: op === 'insert' ? [] : [before],
  after: op === 'delete' ? [] : [after],
});

/** `sinks` are the names of those that have been given all their rows. Says how many things were compared. */
export function compare(saved, { states, sinks, deadLetters }, sinkNames) {
  let compared = saved.letters.length;
  for (const [name, entries] of shownStates(saved)) {
    // A query shows a key as it was last written, so only the fields that every version had can be compared there.
    const { node, steadyFields } = saved.states.get(name);
    const shown = (entry) =>
      textOf(node.isObject ? { ...entry, value: steadyFields.map((kind) => entry.value[kind]) } : entry);
    requireSameBag(`The state "${name}"`, (states[name] ?? []).map(shown), entries.map(shown));
    compared += entries.length;
  }
  for (const name of sinkNames) {
    const items = saved.sinks.get(name);
    if ([...saved.told.values()].some((history) => history.sinks.includes(name))) {
      const expected = sumOf(name, items);
      requireSameBag(
        `The table of the sink "${name}"`,
        sumOf(name, (sinks[name] ?? []).map(sidesOf)),
        expected,
      );
      compared += expected.length;
      continue;
    }
    const actual = (sinks[name] ?? []).map(textOf);
    requireSameBag(
      `The sink "${name}"`,
      actual,
      items.map(({ row }) => textOf(row)),
    );
    requireLanes(name, actual, items);
    compared += items.length;
  }
  const letterText = ({ reason, row }) => `${reason} ${textOf(row)}`;
  // A table's function throws again whenever its key is written, and how often that is is not fixed.
  const ofTables = new Set(saved.letters.filter(({ isOfTable }) => isOfTable).map(letterText));
  const listOf = (letters) =>
    letters.map(letterText).filter((text, i, all) => !ofTables.has(text) || all.indexOf(text) === i);
  requireSameBag('The list of dead letters', listOf(deadLetters), listOf(saved.letters));
  return compared;
}
