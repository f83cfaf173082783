/** A worker's latest crash. */
export interface Crash {
  /** The one that threw, if any did. */
  readonly componentId: string | undefined;
  readonly why: string;
  readonly inARow: number;
  /** When the first of those came. */
  readonly firstMs: number;
  readonly livedMs: number;
  /** When its replacement had loaded. */
  restartedMs?: number;
}
