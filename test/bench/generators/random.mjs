// One fixed sequence for a process, so that a generator gives the same bytes every time.
let seed = 0x2545f491;

/** Uniform in [0, 1), from a 32-bit xorshift. */
export function random() {
  seed ^= seed << 13;
  seed ^= seed >>> 17;
  seed ^= seed << 5;
  return (seed >>> 0) / 2 ** 32;
}

export const below = (n) => Math.floor(random() * n);
export const oneOf = (list) => list[below(list.length)];
