import { drawTheme } from './themes.mjs';

/** The choices that the generator makes for one schedule, from fast-check's seeded randomness. */
export class Dice {
  #random;

  constructor(random, hasTables, vary = (theme) => theme) {
    this.#random = random;
    this.theme = vary(drawTheme(this, hasTables));
  }

  int = (min, max) => this.#random.nextInt(min, max);
  chance = (share) => this.int(0, 999) < share * 1000;
  pick = (items) => (items.length > 0 ? items[this.int(0, items.length - 1)] : undefined);
  times = (length, make) => Array.from({ length }, make);
  some = (min, max, make) => this.times(this.int(min, max), make);

  /** Picks a key of the object, as often as its value says. */
  weighted(weights) {
    const entries = Object.entries(weights);
    let left = this.int(
      1,
      entries.reduce((sum, [, weight]) => sum + weight, 0),
    );
    return entries.find(([, weight]) => (left -= weight) <= 0)[0];
  }
}
