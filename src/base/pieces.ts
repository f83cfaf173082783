/** Cuts items into lists, each of which ends with the item that takes its size to `sizeMax`. */
export function* pieces<T>(items: Iterable<T>, sizeOf: (item: T) => number, sizeMax: number): Generator<T[]> {
  let piece: T[] = [];
  let size = 0;
  for (const item of items) {
    piece.push(item);
    if ((size += sizeOf(item)) < sizeMax) continue;
    yield piece;
    [piece, size] = [[], 0];
  }
  if (piece.length > 0) yield piece;
}
