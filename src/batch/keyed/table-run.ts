// A state as a table. Its changes are what the batch has written of it, so they are net, whichever operator wrote them.
import { Encoded, fromStored } from '../../base/codec.ts';
import { decodeKey } from '../../base/key.ts';
import { allNodes, takesTable, type Node, type TableRow } from '../../contracts/plan.ts';
import type { Stored } from '../../contracts/store.ts';
import type { Push } from '../chain/context.ts';
import { NO_LINE } from '../chain/cursor.ts';
import { NO_TIME } from '../protocol.ts';
import { ownRows, refilledBy } from './refill.ts';
import type { StepRun } from './step-run.ts';

const YIELD_AFTER_ROWS = 1024;

/** Sends a step's table on, once the batch has finished writing it. */
export class TableRun {
  readonly #run: StepRun;
  readonly #nodes: readonly Node[];
  /** To the steps right under it that take its values as they are stored, and to the rest. */
  readonly #pushText: Push | undefined;
  readonly #push: Push | undefined;
  #sent = 0;

  constructor(run: StepRun) {
    this.#run = run;
    this.#nodes = run.step.nodes.filter(takesTable);
    const { steps } = run.chain.wiring.plan;
    const takesText = (node: Node): boolean =>
      node.kind === 'shuffle' && steps[node.step]!.operator.takesText === true;
    [this.#pushText, this.#push] = [true, false].map((wanted) => {
      const nodes = this.#nodes.filter((node) => takesText(node) === wanted);
      return nodes.length > 0 ? run.chain.compile(nodes) : undefined;
    });
  }

  async send(): Promise<void> {
    const run = this.#run;
    const { chain, state } = run;
    const { mode } = chain.work.batch;
    // Giving keys their timers changes no value.
    if (this.#nodes.length === 0 || (mode.kind === 'convert' && mode.conversion.of === 'keys')) return;
    const refilled = refilledBy(chain, allNodes(this.#nodes));
    const changed = refilled.length > 0 ? run.newKeySet() : undefined;
    for (const { keys, values, details } of state.written()) {
      for (const [i, key] of keys.entries()) {
        const stored = values[i]!;
        // A join that forgets one side of a key says nothing of it.
        if (details?.subkeys[i] || (stored !== null && mode.kind === 'forget')) continue;
        changed?.add(key);
        const shown = stored === null ? null : (details?.shown[i] ?? stored);
        if (this.#pushText) {
          this.#turnTo(key);
          this.#pushText(new Encoded(`[${shown ?? ''}]`));
        }
        if (this.#pass(this.#push, key, shown)) await run.pause();
      }
    }
    if (changed) {
      const push = this.#towards(refilled);
      for await (const rows of ownRows(run, false)) {
        for (const { key, value } of rows)
          if (!changed.has(key) && this.#pass(push, key, value)) await run.pause();
      }
    }
    await this.#retry();
  }

  /** A letter's value may be out of date, so its branch gets what the key has now. */
  async #retry(): Promise<void> {
    const run = this.#run;
    const { chain, cells, step } = run;
    const nodes = new Map(allNodes(this.#nodes).map((node) => [node.id, node]));
    const letters = chain
      .retriesAtNodes()
      .filter(({ retry }) => nodes.has(retry.node) && run.owns(retry.key!));
    const hasForgotten = chain.work.batch.progress.forgotten?.includes(run.state.name);
    const sent = new Set<string>();
    for (const { letter, retry } of letters) {
      const key = retry.key!;
      while (!cells.want(key, '')) await cells.load();
      const entry = cells.get(key, '');
      if (entry === undefined && hasForgotten) {
        const message = `Dead letters of ${letter.operator} stay as they are where "${step.name}" has forgotten their key.`;
        chain.work.env.notify({ kind: 'notice', message });
        continue;
      }
      chain.takeLetter(letter, NO_TIME);
      if (sent.size === sent.add(`${key}\n${retry.node}`).size) continue;
      const shown = entry === undefined ? undefined : (step.operator.show?.('', entry) ?? { value: entry });
      this.#send(this.#towards(allNodes([nodes.get(retry.node)!])), key, shown);
      await run.pause();
    }
  }

  /** The way to some nodes alone. */
  #towards(targets: readonly Node[]): Push {
    const leadsThere = (node: Node): boolean => allNodes([node]).some((below) => targets.includes(below));
    return this.#run.chain.compile(this.#nodes, leadsThere);
  }

  /** Says whether it is time for a pause. */
  #pass(push: Push | undefined, key: string, shown: Stored | null): boolean {
    if (push) this.#send(push, key, shown === null ? undefined : { value: fromStored(shown) });
    return ++this.#sent % YIELD_AFTER_ROWS === 0 || this.#run.isPauseDue;
  }

  #send(push: Push, key: string, shown: { readonly value: unknown } | undefined): void {
    this.#turnTo(key);
    const row: TableRow = shown ? { key: decodeKey(key), value: shown.value } : { key: decodeKey(key) };
    push(row);
  }

  #turnTo(key: string): void {
    const { chain, step } = this.#run;
    chain.changes.budget.check();
    chain.cursor.moveTo(
      { order: '', prefix: `${step.name}, key ${key}`, wave: 0, turn: 0, key },
      0,
      NO_LINE,
      NO_TIME,
    );
  }
}
