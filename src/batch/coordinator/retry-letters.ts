import { decode, encode } from '../../base/codec.ts';
import { total } from '../../base/total.ts';
import { takesTable } from '../../contracts/plan.ts';
import type { Retry } from '../../contracts/retry.ts';
import type { StoredLetter } from '../../contracts/store.ts';
import { presentRetryOf } from '../renamed-retry.ts';
import { hasSameReach, nodeFor } from '../ways.ts';
import type { Wiring } from '../wiring.ts';
import type { Attempt } from './attempt.ts';
import type { Coordinator } from './coordinator.ts';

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
    case 'entry':
      return plan.steps.find(({ name }) => name === retry.name)?.operator.create().setAside && retry;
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

/** A retried row has lost its place in the input, which a table without a version and an as-of join go by. */
function warnOfOrder({ wiring: { plan, outline }, env }: Coordinator, retry: Retry, operator: string): void {
  const nodes =
    retry.at === 'node'
      ? outline.places.flatMap(({ node }) => (node.id === retry.node && !takesTable(node) ? node : []))
      : (plan.sources.find(({ name }) => retry.at === 'source' && name === retry.source)?.nodes ?? []);
  const below = outline.namesBelow(nodes);
  const reached = outline.nodesBelow(nodes);
  for (const [
    step,
    {
      name,
      operator: { keepsLatest },
    },
  ] of plan.steps.entries()) {
    if (!keepsLatest || !outline.feedersOf(step, 1).some(({ node }) => reached.includes(node))) continue;
    const message = `WARNING: in "${name}", dead letters of ${operator} lose to any other right row of the same key and time.`;
    env.notify({ kind: 'notice', message });
  }
  const table = plan.steps.find(
    ({ name, operator }) => operator.mirrors && operator.byArrival && below.includes(name),
  );
  if (!table) return;
  const message =
    `WARNING: dead letters of ${operator} arrive last, so they replace newer values in "${table.name}". To prevent ` +
    'that, give the table a version.';
  env.notify({ kind: 'notice', message });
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
      const stored = presentRetryOf(letter, attempt.head.progress);
      const retry = stored && reentryOf(wiring, stored, letter.row);
      if (retry) warnOfOrder(attempt.coordinator, retry, letter.operator);
      if (retry) return { ...letter, retry: encode(retry) };
      const why =
        letter.retry === null
          ? 'a source was rewound or a state rebuilt since, or their rows could not be kept whole'
          : 'the steps on its branch have changed, or it cannot be told from a branch like it. Retry them with the steps ' +
            'as they were, and the functions of one branch at a time corrected';
      env.notify({ kind: 'notice', message: `Dead letters of ${letter.operator} stay as they are: ${why}.` });
      return [];
    });
    if (letters.length > 0) await attempt.runBatch({ kind: 'retry', letters });
    left.afterId = page.at(-1)?.id ?? left.upToId;
  }
}
