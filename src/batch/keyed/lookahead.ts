/** Each call that is made pays for looking at so many that are still to come. */
const LOOKS_PER_CALL = 4;

/**
 * How far a miss may look ahead for other state to load with its own. Where each call needs what only the one
 * before it can tell, looking ahead finds nothing, and without a budget would cost a whole stretch for every call.
 */
export class Lookahead {
  readonly #reach: number;
  #looks: number;

  /** `reach` is the most that one miss looks at. */
  constructor(reach: number) {
    this.#reach = reach;
    this.#looks = LOOKS_PER_CALL * reach;
  }

  /** How many the next miss may look at. */
  get allowed(): number {
    return Math.max(1, Math.min(this.#reach, Math.floor(this.#looks / 2)));
  }

  looked(count: number): void {
    this.#looks = Math.max(0, this.#looks - count);
  }

  called(count: number): void {
    this.#looks = Math.min(LOOKS_PER_CALL * this.#reach, this.#looks + LOOKS_PER_CALL * count);
  }
}
