// Storm's acker: one XOR of edge ids for each tuple tree, in an open-addressed table of int32s.

const ROOT_HIGH = 0;
const ROOT_LOW = 1;
const XOR_HIGH = 2;
const XOR_LOW = 3;
/** Bit 0: in use. Bit 1: failed. Bits 2 and 3: rotations survived. The rest: the spout task, 0 until `init`. */
const FLAGS = 4;
const WIDTH = 5;

const USED = 1;
const FAILED = 2;
const AGE = 12;
const AGE_STEP = 4;
const TASK_SHIFT = 4;

const SLOTS_MIN = 64;
// Growing leaves the table 0.8 / 1.75 full, so a root never costs more than 44 bytes while it fills.
const LOAD_MAX = 0.8;
const GROWTH = 1.75;

export type Verdict = 'acked' | 'failed' | 'renewed';
type OnVerdict = (verdict: Verdict, spoutTask: number, rootHigh: number, rootLow: number) => void;

/** Takes a tree's events in any order, and gives no verdict before its `init`. */
export class Acker {
  readonly #onVerdict: OnVerdict;
  #table = new Int32Array(SLOTS_MIN * WIDTH);
  #slots = SLOTS_MIN;
  #size = 0;

  constructor(onVerdict: OnVerdict) {
    this.#onVerdict = onVerdict;
  }

  get size(): number {
    return this.#size;
  }

  get byteLength(): number {
    return this.#table.byteLength;
  }

  /** `spoutTask` is 1 or more. */
  init(rootHigh: number, rootLow: number, xorHigh: number, xorLow: number, spoutTask: number): void {
    const at = this.#entry(rootHigh, rootLow);
    this.#table[at + FLAGS] = (this.#table[at + FLAGS]! & ~AGE) | (spoutTask << TASK_SHIFT);
    this.#update(at, xorHigh, xorLow);
  }

  ack(rootHigh: number, rootLow: number, xorHigh: number, xorLow: number): void {
    this.#update(this.#entry(rootHigh, rootLow), xorHigh, xorLow);
  }

  fail(rootHigh: number, rootLow: number): void {
    const at = this.#entry(rootHigh, rootLow);
    this.#table[at + FLAGS]! |= FAILED;
    this.#update(at, 0, 0);
  }

  resetTimeout(rootHigh: number, rootLow: number): void {
    const at = this.#find(rootHigh, rootLow);
    const spoutTask = (this.#table[at + FLAGS]! &= ~AGE) >>> TASK_SHIFT;
    if (spoutTask !== 0) this.#onVerdict('renewed', spoutTask, rootHigh, rootLow);
  }

  /** Called once for each message timeout. The third call forgets a tree, which its spout has given up by then. */
  rotate(keepInitialised = false): void {
    const table = this.#table;
    for (let at = FLAGS; at < table.length; at += WIDTH) {
      if (table[at] === 0 || (keepInitialised && table[at]! >>> TASK_SHIFT !== 0)) continue;
      if ((table[at]! & AGE) < 2 * AGE_STEP) table[at]! += AGE_STEP;
      else {
        table[at] = 0;
        this.#size--;
      }
    }
    this.#rebuild();
  }

  #update(at: number, xorHigh: number, xorLow: number): void {
    const table = this.#table;
    const open = (table[at + XOR_HIGH]! ^= xorHigh) | (table[at + XOR_LOW]! ^= xorLow);
    const flags = table[at + FLAGS]!;
    const spoutTask = flags >>> TASK_SHIFT;
    if (spoutTask === 0 || (open !== 0 && !(flags & FAILED))) return;
    const rootHigh = table[at + ROOT_HIGH]!;
    const rootLow = table[at + ROOT_LOW]!;
    this.#remove(at);
    this.#onVerdict(flags & FAILED ? 'failed' : 'acked', spoutTask, rootHigh, rootLow);
  }

  #home(rootHigh: number, rootLow: number): number {
    return ((Math.imul(rootHigh ^ Math.imul(rootLow, 0x85ebca6b), 0x9e3779b1) >>> 1) % this.#slots) * WIDTH;
  }

  /** Where the root is, or the free slot where it belongs. */
  #find(rootHigh: number, rootLow: number): number {
    const table = this.#table;
    let at = this.#home(rootHigh, rootLow);
    while (
      table[at + FLAGS] !== 0 &&
      (table[at + ROOT_LOW] !== rootLow || table[at + ROOT_HIGH] !== rootHigh)
    ) {
      at += WIDTH;
      if (at === table.length) at = 0;
    }
    return at;
  }

  #entry(rootHigh: number, rootLow: number): number {
    let at = this.#find(rootHigh, rootLow);
    if (this.#table[at + FLAGS] !== 0) return at;
    if (++this.#size > this.#slots * LOAD_MAX) {
      this.#rebuild();
      at = this.#find(rootHigh, rootLow);
    }
    const table = this.#table;
    table[at + ROOT_HIGH] = rootHigh;
    table[at + ROOT_LOW] = rootLow;
    table[at + XOR_HIGH] = table[at + XOR_LOW] = 0;
    table[at + FLAGS] = USED;
    return at;
  }

  /** Closes the gap by moving later entries back, so that the table needs no tombstones. */
  #remove(gap: number): void {
    const table = this.#table;
    for (let at = gap + WIDTH; ; at += WIDTH) {
      if (at === table.length) at = 0;
      if (table[at + FLAGS] === 0) break;
      const home = this.#home(table[at + ROOT_HIGH]!, table[at + ROOT_LOW]!);
      if (gap < at ? home > gap && home <= at : home > gap || home <= at) continue;
      for (let field = 0; field < WIDTH; field++) table[gap + field] = table[at + field]!;
      gap = at;
    }
    table[gap + FLAGS] = 0;
    this.#size--;
  }

  #rebuild(): void {
    const old = this.#table;
    this.#slots = Math.max(SLOTS_MIN, Math.ceil((this.#size / LOAD_MAX) * GROWTH));
    const table = (this.#table = new Int32Array(this.#slots * WIDTH));
    for (let from = 0; from < old.length; from += WIDTH) {
      if (old[from + FLAGS] === 0) continue;
      const to = this.#find(old[from + ROOT_HIGH]!, old[from + ROOT_LOW]!);
      for (let field = 0; field < WIDTH; field++) table[to + field] = old[from + field]!;
    }
  }
}
