import type { LetterPage } from '../shapes.ts';
import { get } from './client.ts';
import { byId, empty, h, pill, show } from './dom.ts';
import { Pager } from './pager.ts';
import { clipped, dataText, grouped } from './words.ts';

const PAGE_LETTERS = 20;

const pager = new Pager<number>('letters', async (before) => {
  const { letters, next } = await get<LetterPage>('dead-letters', { before, limit: PAGE_LETTERS });
  const items = letters.map(({ id, txid, reason, origin, cause, row }) =>
    h(
      'div',
      'item',
      h(
        'div',
        '',
        pill(reason, reason === 'error' ? 'bad' : 'warn'),
        h('b', '', clipped(origin)),
        h('span', 'quiet', `id ${id} · txid ${txid}`),
      ),
      h('p', '', clipped(cause)),
      h('code', 'quiet', reason === 'unreadable' && typeof row === 'string' ? clipped(row) : dataText(row)),
    ),
  );
  return { content: items.length > 0 ? items : [empty('No row has been set aside.')], next };
});

export function showLetters(count: number | null): void {
  show(byId('letters-note'), !!count && `${grouped(count)} kept, newest first`);
  pager.refresh();
}
