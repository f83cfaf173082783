import { dataText, letterText } from '../../base/data-text.ts';
import { printable } from '../../base/printable.ts';
import type { DeadLetter, LetterCounts, LetterPage } from '../browse-shapes.ts';
import { get } from './client.ts';
import { byId, empty, h, pill, show } from './dom.ts';
import { CLIP, onTyping, Pager, type Page } from './pager.ts';
import { onOpen, openButton, openWhole, type Field } from './whole.ts';
import { grouped } from './words.ts';

const PAGE_LETTERS = 20;
const FACETS = ['reason', 'source', 'step'] as const;
type Facet = (typeof FACETS)[number];

const search = h('input', {
  id: 'letters-search',
  type: 'search',
  'aria-label': 'Search the dead letters',
  placeholder: 'Origin, cause or row contains…',
  spellcheck: 'false',
}) as HTMLInputElement;
const clear = h('button', { id: 'letters-clear' }, 'Show all');
const controls = h('div', { class: 'controls', hidden: '' }, search, clear);
const facets = h('div', { id: 'letters-kinds' });
byId('letters').before(controls, facets);
const pager = new Pager('letters', load);
let chosen: Partial<Record<Facet, string>> = {};
let kept: number | null = null;

onTyping(search, () => pager.restart());
facets.onclick = ({ target }) => {
  const { facet, name } = (target as HTMLElement).closest('button')?.dataset ?? {};
  if (facet === undefined) return;
  chosen[facet as Facet] = chosen[facet as Facet] === name ? undefined : name;
  pager.restart();
};
clear.onclick = () => {
  chosen = {};
  search.value = '';
  search.focus();
  pager.restart();
};
onOpen(byId('letters'), (id) =>
  openWhole(`Dead letter ${id}`, async () => fieldsOf(await get(`dead-letters/${id}`))),
);

export function showLetters(count: number | null): void {
  kept = count;
  pager.refresh();
}

async function load(before: number | undefined): Promise<Page<number>> {
  const selection = { ...chosen, search: search.value || undefined };
  const isNarrowed = Object.values(selection).some((value) => value !== undefined);
  // Where there are none, the server need not start a thread to say so.
  const { letters, next, counts }: Partial<LetterPage> =
    kept === 0
      ? {}
      : await get<LetterPage>('dead-letters', { ...selection, before, limit: PAGE_LETTERS, clip: CLIP });
  const nothing = isNarrowed ? 'No dead letter fits that.' : 'There are no dead letters.';
  return {
    content: letters?.length ? letters.map(item) : [empty(nothing)],
    first: letters?.[0]?.id.toString(),
    next: next ?? null,
    isUnfinished: counts?.complete === false,
    onShown() {
      clear.hidden = !isNarrowed;
      controls.hidden = !isNarrowed && !counts?.selected && document.activeElement !== search;
      show(byId('letters-note'), counts && noteOf(counts, isNarrowed));
      show(facets, ...FACETS.flatMap((facet) => choices(facet, counts?.[facet] ?? [])));
    },
  };
}

function noteOf({ selected, complete }: LetterCounts, isNarrowed: boolean): string | false {
  const count = `${grouped(selected)} ${isNarrowed ? 'selected' : 'kept'}`;
  return complete ? selected > 0 && `${count}, newest first` : `still counting: ${count} so far`;
}

/** One that is chosen stays when it has no letters left, so that it can be taken off. */
function choices(facet: Facet, counted: LetterCounts[Facet]): HTMLElement | [] {
  const choice = chosen[facet];
  const isListed = choice === undefined || counted.some(({ name }) => name === choice);
  const all = isListed ? counted : [...counted, { name: choice, count: 0 }];
  if (all.length === 0) return [];
  // By name, so that none moves from under the pointer as the counts grow.
  const buttons = all
    .toSorted((a, b) => (a.name ?? '').localeCompare(b.name ?? ''))
    .map(({ name, count }) => {
      const number = h('b', '', grouped(count));
      if (name === null) return h('span', '', 'behind a state of several sources ', number);
      const data = { 'data-key': name, 'data-facet': facet, 'data-name': name };
      return h(
        'button',
        { ...data, class: 'small', 'aria-pressed': String(name === choice) },
        `${printable(name)} `,
        number,
      );
    });
  return h(
    'div',
    { 'data-key': facet, role: 'group', 'aria-label': facet },
    h('span', 'quiet', facet),
    h('div', '', ...buttons),
  );
}

function item({ id, txid, reason, origin, operator, cause, text }: DeadLetter): HTMLElement {
  return h(
    'div',
    { class: 'item', 'data-key': id },
    h(
      'div',
      '',
      pill(reason, reason === 'error' ? 'bad' : 'warn'),
      h('b', '', printable(origin)),
      h('span', 'quiet', `${printable(operator)} · id ${id} · txid ${txid}`),
      openButton(id, `dead letter ${id}`),
    ),
    h('p', '', printable(cause)),
    h('code', 'quiet', printable(text!)),
  );
}

function fieldsOf(letter: DeadLetter): Field[] {
  const { reason, origin, source, operator, cause, row, text } = letter;
  const isText = text !== null || (reason === 'unreadable' && typeof row === 'string');
  return [
    [isText ? 'Text' : 'Row', letterText(letter)],
    ['Row', text === null ? null : dataText(row)],
    [`Cause (${reason})`, cause],
    ['Origin', origin],
    ['Source', source],
    ['Step', operator],
  ];
}
