// Decides which shapes to compile, and when to do without. It goes by counts, and never changes a result.
import { total } from '../../../base/total.ts';
import { type Shape, shapeOf } from './shape.ts';
import { type ReadRows, ShapeTree } from './tree.ts';

/** A shape recurs once it has been seen so often. So many are watched, and then all are forgotten. */
const SIGHTINGS = 3;
const CANDIDATES_MAX = 40;

// Learning is paid for by lines read, so that it takes about a hundredth of the time at most.
const CREDIT_MAX = 200_000;
const LOOK_COST = 1000;
const COST_PER_SIZE = 200;

/** Lines are looked at only while more than one in so many is missed. A rare shape is not worth a new parser. */
const RARE = 32;
const MISSES_PER_LOOK = 3;

/** The parser is judged over so many lines. If it wastes a greater share it rests, for longer each time. */
const TRIAL_LINES = 256;
const WASTE_MAX = 0.2;
const REST_LINES_MIN = 2 ** 13;
const REST_LINES_MAX = 2 ** 19;

export class Learner {
  /** Absent until a shape is known. */
  readRows: ReadRows | undefined;

  readonly #candidates = new Map<string, { readonly shape: Shape; sightings: number }>();
  #tree = new ShapeTree();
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
    this.#pressure = Math.max(this.#pressure - taken, 0) + RARE;
    if (this.#pressure < MISSES_PER_LOOK * RARE) return;
    this.#pressure = 0;
    if (this.#credit < LOOK_COST) return;
    this.#credit -= LOOK_COST;
    const shape = shapeOf(line + end);
    if (!shape) return;
    const key = shape.gaps.join('\0');
    const known = this.#candidates.get(key);
    if (known) return void known.sightings++;
    if (this.#candidates.size >= CANDIDATES_MAX) this.#candidates.clear();
    this.#candidates.set(key, { shape, sightings: 1 });
  }

  /** Ends a block. `waste` is what the parser left to `JSON.parse`, in lines. */
  settle(lines: number, waste: number): void {
    this.#credit = Math.min(this.#credit + lines, CREDIT_MAX);
    if (this.isResting) return void (this.#restLines -= lines);
    this.#trial.lines += lines;
    this.#trial.waste += waste;
    const hasGrown = waste > 0 && this.#grow();
    if (hasGrown) this.#compile();
    else if (this.#trial.lines >= TRIAL_LINES) this.#judge();
    else return;
    this.#trial = { lines: 0, waste: 0 };
  }

  /** Adds the shapes that recur, if the parser is then likely to pay. Optimising one takes V8 up to 0.3 s. */
  #grow(): boolean {
    const all = [...this.#candidates.values()];
    const recurring = all.filter(({ sightings }) => sightings >= SIGHTINGS);
    if (recurring.length === 0) return false;
    const sightingsOf = (candidates: typeof all): number => total(candidates, ({ sightings }) => sightings);
    const left = 1 - sightingsOf(recurring) / sightingsOf(all);
    if (left > 0.5 || this.#trial.waste * left > this.#trial.lines * WASTE_MAX) return false;
    this.#candidates.clear();
    const outcomes = recurring
      .sort((a, b) => b.sightings - a.sightings)
      .map(({ shape }) => this.#tree.add(shape));
    this.#isFull ||= outcomes.includes('full');
    return outcomes.includes('added');
  }

  #compile(): void {
    this.#credit -= this.#tree.size * COST_PER_SIZE;
    this.readRows = this.#tree.compile();
    if (!this.readRows) this.#restLines = Infinity;
  }

  #judge(): void {
    if (this.#trial.waste <= this.#trial.lines * WASTE_MAX)
      return void (this.#nextRestLines = REST_LINES_MIN);
    this.#restLines = this.#nextRestLines;
    this.#nextRestLines = Math.min(this.#nextRestLines * 4, REST_LINES_MAX);
    if (!this.#isFull) return;
    // The shapes that fill it may have gone out of use.
    this.#tree = new ShapeTree();
    this.#isFull = false;
    this.readRows = undefined;
  }
}
