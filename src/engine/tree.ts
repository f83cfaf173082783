import type { Verdict } from '../core/acker.ts';
import type { TracedTree } from './trace.ts';

export type OnVerdict = (tree: Tree, verdict: Verdict) => void;

/** A spout's record of one tuple tree. */
export class Tree {
  readonly onVerdict: OnVerdict;
  rootHigh = 0;
  rootLow = 0;
  /** The XOR of the open edges, if the tree's acker is on this worker. It then keeps no entry of its own. */
  xorHigh = 0;
  xorLow = 0;
  messageId: unknown = undefined;
  traced: readonly TracedTree[] | undefined = undefined;
  startedMs: number = NaN;
  deadlineMs: number = NaN;
  /** Set when the tree is finished. */
  isAcked = false;
  older: Tree | undefined = undefined;
  newer: Tree | undefined = undefined;

  constructor(onVerdict: OnVerdict) {
    this.onVerdict = onVerdict;
  }
}
