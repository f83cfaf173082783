/** The items that share a name, in the order in which each name first comes. Node 20 has no `Map.groupBy`. */
export function groups<T>(items: readonly T[], nameOf: (item: T) => string): T[][] {
  const found = new Map<string, T[]>();
  for (const item of items) {
    const name = nameOf(item);
    if (!found.has(name)) found.set(name, []);
    found.get(name)!.push(item);
  }
  return [...found.values()];
}
