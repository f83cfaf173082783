/** One try at one message. A replay under the same trace id has another root. */
export interface TracedTree {
  readonly traceId: string;
  readonly root: string;
}

export interface TupleTrace {
  readonly tupleId: string;
  readonly trees: readonly TracedTree[];
}

export interface TraceEvent extends TracedTree {
  /**
   * A tree has a `start` and, if it is tracked, ends `acked`, `failed` or in a `timeout`.
   * Each tuple in it has an `emit`, an `execute`, and an `ack` or a `fail`.
   */
  readonly event: 'start' | 'acked' | 'failed' | 'timeout' | 'emit' | 'execute' | 'ack' | 'fail';
  readonly timeMs: number;
  readonly componentId: string;
  readonly taskId: number;
  readonly tupleId?: string;
  /** On `start`, as text. */
  readonly messageId?: string;
  /** On `emit`: the stream, the values as text, the receiver and the anchors' tuple ids. */
  readonly stream?: string;
  readonly values?: string;
  readonly toComponent?: string;
  readonly toTask?: number;
  readonly anchors?: readonly string[];
}
