import { decode, encode } from '../../base/codec.ts';
import { total } from '../../base/total.ts';
import { retryOf, type Retry } from '../../contracts/retry.ts';
import type { StoredLetter } from '../../contracts/store.ts';
import { hasSameReach, nodeFor } from '../ways.ts';
import type { Wiring } from '../wiring.ts';
import type { Attempt } from './attempt.ts';

/** Where the letter re-enters the present program, if it can. */
function reentryOf({ plan, outline }: Wiring, retry: Retry, row: string): Retry | undefined {
  switch (retry.at) {
    case 'source':
      return plan.sources.some(({ name, source }) => name === retry.source && source.reread)
        ? retry
        : undefined;
    case 'node': {
      const node = nodeFor(outline, retry, decode(row));
      return node && { ...retry, node: node.id };
    }
    case 'timer': {
      const step = plan.steps.find(({ name }) => name === retry.name);
      if (!step || (retry.reach && !hasSameReach(outline, step.nodes, retry.reach))) return undefined;
      const { operator } = step;
      const { kind, detail } = retry.shape ?? operator.shape;
      const isSame =
        kind === operator.shape.kind && (detail === operator.shape.detail || operator.forms?.has(detail));
      // An aggregate counts a row that waited whatever has become of its ttl.
      return isSame && (operator.clocks?.includes(retry.clock) || operator.emitsUpdates) ? retry : undefined;
    }
  }
}

/** Feeds the `unreadable` and `error` letters that existed when the run began through the program, once. */
export async function retryLetters(attempt: Attempt): Promise<void> {
  const { wiring, env, memory, stopping } = attempt.coordinator;
  const left = (memory.letters ??= { afterId: 0, upToId: (await env.store.counts()).lastLetterId });
  while (left.afterId < left.upToId && !stopping.aborted) {
    const limit = Math.min(env.settings.pageRows, attempt.rowsMaxFor('retry'));
    // Every task gets the letters, and decodes each.
    const bytesMax = env.settings.batchBytes / 4;
    const page = await env.store.letters({ afterId: left.afterId, limit, bytesMax });
    if (page.length === limit || total(page, ({ row }) => row.length) >= bytesMax) env.limitMet?.('page');
    const letters = page.flatMap((letter): StoredLetter | [] => {
      if (letter.id > left.upToId || (letter.reason !== 'error' && letter.reason !== 'unreadable')) return [];
      const stored = retryOf(letter);
      const retry = stored && reentryOf(wiring, stored, letter.row);
      if (retry) return { ...letter, retry: encode(retry) };
      const why =
        letter.retry === null
          ? 'a source was rewound since, or their rows could not be kept whole'
          : 'the steps on its branch have changed, or it cannot be told from a branch like it. Retry them with the steps ' +
            'as they were, and the functions of one branch at a time corrected';
      env.notify({ kind: 'notice', message: `Dead letters of ${letter.operator} stay as they are: ${why}.` });
      return [];
    });
    if (letters.length > 0) await attempt.runBatch({ kind: 'retry', letters });
    left.afterId = page.at(-1)?.id ?? left.upToId;
  }
}
