import { randomBytes } from 'node:crypto';

/** None of these is part of the format. Tests make them tiny, so that a few rows take every path. */
export interface Tuning {
  readonly leafBytes: number;
  readonly indexBytes: number;
  /** How much of one table's newest changes the head holds itself. */
  readonly recentBytes: number;
  /** How much of the older runs a commit merges itself. Larger merges go on beside the commits. */
  readonly mergeBytes: number;
  /** How many staged runs are merged at once. */
  readonly fanIn: number;
  readonly cacheBytes: number;
  /** Garbage is removed once it has this many blocks. */
  readonly garbageBlocks: number;
  /** Hexadecimal, and never the same twice. */
  uniqueId(): string;
}

export const TUNING: Tuning = {
  leafBytes: 16_384,
  indexBytes: 32_768,
  recentBytes: 2048,
  mergeBytes: 2 ** 21,
  fanIn: 32,
  cacheBytes: 2 ** 24,
  garbageBlocks: 64,
  uniqueId: () => randomBytes(10).toString('hex'),
};
