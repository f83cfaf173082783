// Keeps the last few times at which a pipeline came through a crash or failures.
import { sinkComponent } from '../batch/wiring.ts';
import type { RunEvent } from '../contracts/events.ts';
import { redact } from '../io/redact.ts';
import { RECOVERIES_KEPT } from './crashes.ts';
import type { Recovery } from './shapes.ts';

export class Recoveries {
  /** Newest first. */
  latest: readonly Recovery[] = [];
  /** Why a batch has failed since the last attempt began. A retry that only looks for a bad row has no cause. */
  #failure: Pick<Recovery, 'after' | 'cause'> | undefined;
  /** What the attempt under way will be a recovery from, once a batch succeeds. */
  #hoped: Omit<Recovery, 'timeMs'> | undefined;
  readonly #sinkCauses = new Map<string, string>();

  onEvent(event: RunEvent): void {
    if (event.kind === 'retrying') {
      if (event.component?.startsWith(sinkComponent('')))
        this.#sinkCauses.set(event.component, event.message);
      else if (this.#failure?.after !== 'restart')
        this.#failure = { after: 'failures', cause: event.message };
    }
    if (event.kind === 'recovered' && this.#failure) this.#hoped = { ...this.#failure, txid: event.txid };
    if (event.kind === 'recovered') this.#failure = undefined;
  }

  onWorkerCrash(cause: string): void {
    this.#failure = { after: 'restart', cause };
  }

  onCrashFound(txid: number): void {
    this.#add({ after: 'crash', txid, cause: null });
  }

  onMended(sink?: { readonly component: string; readonly txid: number }): void {
    if (sink) {
      const cause = this.#sinkCauses.get(sink.component);
      if (cause !== undefined) this.#add({ after: 'failures', txid: sink.txid, cause });
      this.#sinkCauses.delete(sink.component);
    } else {
      if (this.#hoped) this.#add(this.#hoped);
      this.#hoped = undefined;
    }
  }

  #add({ after, txid, cause }: Omit<Recovery, 'timeMs'>): void {
    const recovery = { after, timeMs: Date.now(), txid, cause: cause && redact(cause) };
    this.latest = [recovery, ...this.latest].slice(0, RECOVERIES_KEPT);
  }
}
