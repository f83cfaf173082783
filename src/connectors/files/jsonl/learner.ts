// Decides which shapes to compile, and when to do without. It goes by counts, and never changes a result.
import { shapeOf } from './shape.ts';
import { type ReadRows, ShapeTree } from './tree.ts';

/** A shape is compiled when it has been seen so often. So many that have not are remembered. */
const SIGHTINGS = 3;
const CANDIDATES_MAX = 40;

// Learning is paid for by lines read, so that it takes about a hundredth of the time at most.
const CREDIT_MAX = 200_000;
const LOOK_COST = 1000;
const COST_PER_SIZE = 200;

/** Lines are looked at while more than one in so many is missed. A rare shape is not worth a new parser. */
const RARE = 32;

/** The parser is judged over so many lines. If it did not pay it rests, for longer each time. */
const TRIAL_LINES = 256;
const WASTE_MAX = 0.2;
const REST_LINES_MIN = 2 ** 13;
const REST_LINES_MAX = 2 ** 19;

export class Learner {
  /** Absent until a shape is known. */
  readRows: ReadRows | undefined;

  readonly #candidates = new Map<string, number>();
  #tree = new ShapeTree();
  #hasGrown = false;
  #isFull = false;
  #credit = CREDIT_MAX;
  #pressure = 0;
  #trial = { lines: 0, waste: 0 };
  #restLines = 0;
  #nextRestLines = REST_LINES_MIN;

  get isResting(): boolean {
    return this.#restLines > 0;
  }

  /** Tells of a valid line that the parser did not take, after `taken` that it did. */
  missed(line: string, end: '\n' | '\r\n', taken: number): void {
    this.#pressure = Math.min(Math.max(this.#pressure - taken, 0) + RARE, 8 * RARE);
    if (this.#pressure < 4 * RARE || this.#credit < LOOK_COST) return;
    this.#credit -= LOOK_COST;
    const shape = shapeOf(line + end);
    if (!shape) return;
    const key = shape.gaps.join('\0');
    const sightings = (this.#candidates.get(key) ?? 0) + 1;
    if (this.#candidates.size >= CANDIDATES_MAX) this.#candidates.clear();
    this.#candidates.set(key, sightings);
    if (sightings < SIGHTINGS) return;
    const outcome = this.#tree.add(shape);
    this.#hasGrown ||= outcome === 'added';
    this.#isFull ||= outcome === 'full';
  }

  /** Ends a block. `waste` is what the parser left to `JSON.parse`, in lines. */
  settle(lines: number, waste: number): void {
    this.#credit = Math.min(this.#credit + lines, CREDIT_MAX);
    if (this.isResting) this.#restLines -= lines;
    else if (this.#hasGrown) this.#compile();
    else this.#judge(lines, waste);
  }

  #compile(): void {
    this.#hasGrown = false;
    this.#credit -= this.#tree.size * COST_PER_SIZE;
    this.#trial = { lines: 0, waste: 0 };
    this.readRows = this.#tree.compile();
    if (!this.readRows) this.#restLines = Infinity;
  }

  #judge(lines: number, waste: number): void {
    const trial = this.#trial;
    trial.lines += lines;
    trial.waste += waste;
    if (trial.lines < TRIAL_LINES) return;
    this.#trial = { lines: 0, waste: 0 };
    if (trial.waste <= trial.lines * WASTE_MAX) return void (this.#nextRestLines = REST_LINES_MIN);
    this.#restLines = this.#nextRestLines;
    this.#nextRestLines = Math.min(this.#nextRestLines * 4, REST_LINES_MAX);
    if (!this.#isFull) return;
    // The shapes that fill it may have gone out of use.
    this.#tree = new ShapeTree();
    this.#isFull = false;
    this.readRows = undefined;
  }
}
