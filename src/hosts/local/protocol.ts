// What a worker thread and its supervisor say to each other. Tuples go over links instead.
import type { MessagePort } from 'node:worker_threads';
import type { PortableError } from '../../base/errors.ts';
import type { TaskStats } from '../../engine/metrics.ts';
import type { Report, StateChange, TaskRef } from '../../engine/runtime.ts';
import type { Assignment, WorkerStatus } from './linked-worker.ts';

/** The first message to a thread. */
export interface ThreadData {
  readonly assignment: Assignment;
  readonly fingerprint: string;
  /** Shared memory, which the thread counts up for as long as its event loop turns. */
  readonly heartbeats: Int32Array;
  readonly heartbeatMs: number;
  readonly data: unknown;
}

export type Command =
  | { readonly kind: 'link'; readonly home: number; readonly port: MessagePort }
  | { readonly kind: 'start' | 'setActive'; readonly active: boolean }
  | { readonly kind: 'status' | 'stop' }
  | {
      readonly kind: 'answer';
      readonly id: number;
      readonly value?: unknown;
      readonly error?: PortableError;
    };

export type CheckpointCall =
  | { readonly kind: 'load'; readonly taskId: number }
  | {
      readonly kind: 'commit';
      readonly taskId: number;
      readonly lease: number;
      readonly changes: readonly StateChange[];
    };

export type ThreadMessage =
  | { readonly kind: 'ready' }
  | { readonly kind: 'event'; readonly event: unknown }
  | { readonly kind: 'report'; readonly report: Report }
  | { readonly kind: 'call'; readonly id: number; readonly call: CheckpointCall }
  | { readonly kind: 'status'; readonly status: WorkerStatus }
  | { readonly kind: 'crash'; readonly error: PortableError; readonly task?: TaskRef }
  | { readonly kind: 'stopped'; readonly tasks: readonly TaskStats[]; readonly error?: PortableError };
