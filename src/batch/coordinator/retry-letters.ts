import type { StoredLetter } from '../../contracts/store.ts';
import { decode } from '../../core/codec.ts';
import type { Retry } from '../protocol.ts';
import type { Wiring } from '../wiring.ts';
import type { Attempt } from './attempt.ts';

const PAGE_LETTERS_MAX = 1000;

function canReenter({ plan, nodes }: Wiring, letter: StoredLetter): boolean {
  if (letter.retry === null) return false;
  const retry = decode(letter.retry) as Retry;
  switch (retry.at) {
    case 'source':
      return plan.sources.some(({ name, source }) => name === retry.source && source.reread);
    case 'node':
      return nodes.some(({ id }) => id === retry.leaf);
    case 'timer':
      return plan.steps.some(
        ({ name, operator }) => name === retry.name && operator.clocks?.includes(retry.clock),
      );
  }
}

/** Feeds the `unreadable` and `error` letters that existed when the run began through the program, once. */
export async function retryLetters(attempt: Attempt): Promise<void> {
  const { wiring, env, memory, stopping } = attempt.run;
  const left = (memory.letters ??= { afterId: 0, upToId: (await env.store.counts()).lastLetterId });
  while (left.afterId < left.upToId && !stopping.aborted) {
    const limit = Math.min(PAGE_LETTERS_MAX, memory.size.rows);
    const page = await env.store.letters({ afterId: left.afterId, limit });
    const letters = page.filter((letter) => {
      if (letter.id > left.upToId || (letter.reason !== 'error' && letter.reason !== 'unreadable'))
        return false;
      if (canReenter(wiring, letter)) return true;
      const why =
        letter.retry === null
          ? 'a source was rewound since, or their rows could not be kept whole'
          : 'the steps on its branch have changed. Retry them with the steps as they were, and only functions corrected';
      env.notify({ kind: 'notice', message: `Dead letters of ${letter.operator} stay as they are: ${why}.` });
      return false;
    });
    if (letters.length > 0) await attempt.runBatch({ kind: 'retry', letters });
    left.afterId = page.at(-1)?.id ?? left.upToId;
  }
}
