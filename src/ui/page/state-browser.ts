import type { EntryPage, State } from '../shapes.ts';
import { get } from './client.ts';
import { byId, empty, h, show, table, type Child } from './dom.ts';
import { Pager, type Page } from './pager.ts';
import { dataText, duration, eventTime, plural } from './words.ts';

const PAGE_ENTRIES = 50;
const FIELDS_MAX = 6;
const TYPING_MS = 150;

const select = byId<HTMLSelectElement>('state-name');
const search = byId<HTMLInputElement>('state-search');
const topButton = byId('state-top');
const pager = new Pager('entries', load);
let states: readonly State[] = [];
let ranked = false;
let typing: number | undefined;

const chosen = (): State => states.find(({ name }) => name === select.value) ?? states[0]!;

function ask(byValue: boolean): void {
  ranked = byValue;
  topButton.ariaPressed = String(ranked);
  if (ranked) search.value = '';
  describe();
  pager.restart();
}

select.onchange = () => ask(false);
topButton.onclick = () => ask(!ranked);
search.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => ask(false), TYPING_MS);
};

export function showStates(latest: readonly State[]): void {
  states = latest;
  show(select, ...states.map(({ name }) => h('option', { value: name }, name)));
  describe();
  // Ranking reads the whole state, so it is done only on a click.
  if (!ranked) pager.refresh();
}

function describe(): void {
  const { detail, openWindows, waitingRows } = chosen();
  const facts = [
    detail,
    openWindows !== null && plural(openWindows, 'open window'),
    waitingRows && plural(waitingRows, 'waiting row'),
    ranked && 'numbers ranked as of the click',
  ];
  show(byId('state-note'), facts.filter(Boolean).join(' · '));
}

/** An object of aggregators gets a line for each field. */
function valueText(value: unknown): string {
  const fields = typeof value === 'object' && value !== null ? Object.entries(value) : [];
  const plain =
    fields.length > 0 &&
    fields.length <= FIELDS_MAX &&
    fields.every(([name]) => /^[a-z]\w{0,40}$/i.test(name));
  return plain ? fields.map(([name, field]) => `${name}: ${dataText(field)}`).join('\n') : dataText(value);
}

const isNumber = (value: unknown): boolean => typeof value === 'number' || '$bigint' in Object(value);

async function load(after: string | undefined): Promise<Page<string>> {
  const prefix = search.value;
  const { entries, next } = await get<EntryPage>(
    `state/${encodeURIComponent(chosen().name)}`,
    ranked ? { top: PAGE_ENTRIES } : { prefix, after, limit: PAGE_ENTRIES },
  );
  if (entries.length === 0)
    return { content: [empty(prefix ? 'No key starts with that.' : 'It holds nothing now.')], next };
  if (ranked && !entries.some(({ value }) => isNumber(value)))
    return { content: [empty('Only numbers are ranked, and no value of this state is one.')], next };
  const { watermark } = chosen();
  const windowOf = (start: number, end: number): Child[] => {
    const wait =
      watermark !== null && end > watermark && `ends ${duration(end - watermark)} past the watermark`;
    return [`${eventTime(start)} + ${duration(end - start)}`, wait && h('small', '', wait)];
  };
  const rows = table(entries, [
    ['Key', 'text', ({ key }) => h('code', '', dataText(key))],
    ['Window (UTC)', 'window', ({ start, end }) => start !== undefined && windowOf(start, end!)],
    [
      'Value',
      entries.every(({ value }) => typeof value === 'number') ? 'number' : 'text',
      ({ value }) => h('code', '', valueText(value)),
    ],
  ]);
  return { content: [rows], next };
}
