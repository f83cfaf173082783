// Which orders the manual fixes. A row on its way is an item: { row, time, lanes, rank, path }.
// Items that share a lane come in the model's order. A rank is the place of the source row that an item stands for.

/** The manual allows more than one result from here on, so the model has none. */
export class Unfixed extends Error {}

export function requireOneLane(items) {
  const byKey = new Map();
  for (const { key, lanes } of items) {
    const shared = byKey.get(key)?.filter((lane) => lanes.includes(lane));
    if (shared?.length === 0) throw new Unfixed('rows in no fixed order reach a step that needs one');
    byKey.set(key, shared ?? lanes);
  }
}

/** Several rows that one row gives on each of several branches have no fixed order after a keyed step. */
export function requireNoInterleaving(items) {
  for (const { rank } of items.filter((item) => item.rank)) {
    const branches = items.flatMap((other) => (other.rank?.serial === rank.serial ? other.rank.branch : []));
    if (new Set(branches).size > 1 && new Set(branches).size < branches.length)
      throw new Unfixed('one row gives several rows on each of several branches');
  }
}

/** Whether two rows of one time have a fixed order. */
export function isRanked({ rank: a }, { rank: b }) {
  return Boolean(a && b) && (a.serial !== b.serial || a.branch === b.branch);
}

const compareText = (a, b) => (a < b ? -1 : a > b ? 1 : 0);

export function compareRanks(a, b) {
  if (!a || !b) return Number(!a) - Number(!b);
  return compareText(a.source, b.source) || compareText(a.partition, b.partition) || a.serial - b.serial;
}

/** Starts the name of a lane whose order holds for steps, but not for sinks. */
export const NOT_FOR_SINKS = '!';

export const through = (node, item) => item.lanes.map((lane) => `${lane}>${node.id}`);
export const keyLane = (node, key, kind = '') => `${node.id}${kind}:${key}`;

/** Rows that came by different branches do not keep their order through a mapAsync. */
export const throughAsync = ({ lanes, path }) =>
  lanes.map((lane) => `${lane}>${path.map(({ node, port }) => `${node.id}.${port}`)}`);
