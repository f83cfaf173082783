import { cutTo, dataText } from '../../base/data-text.ts';
import { printable } from '../../base/printable.ts';
import type { Entry, EntryPage } from '../browse-shapes.ts';
import type { State } from '../shapes.ts';
import { get } from './client.ts';
import { byId, empty, h, show, table, type Child } from './dom.ts';
import { CLIP, onTyping, Pager, type Page } from './pager.ts';
import { onOpen, openButton, openWhole, type Field } from './whole.ts';
import { duration, eventTime, plural } from './words.ts';

const PAGE_ENTRIES = 50;
const FIELDS_MAX = 6;

const select = byId<HTMLSelectElement>('state-name');
const search = byId<HTMLInputElement>('state-search');
const topButton = byId('state-top');
const pager = new Pager('entries', load);
let states: readonly State[] = [];
let ranked = false;
let listed: readonly Entry[] = [];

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
onTyping(search, () => ask(false));
onOpen(byId('entries'), (place) => {
  const [{ name }, entry] = [chosen(), listed[Number(place)]!];
  return openWhole(`An entry of ${name}`, () => fieldsOf(name, entry));
});

const pathOf = (name: string): string => `state/${encodeURIComponent(name)}`;

export function showStates(latest: readonly State[]): void {
  const before = select.value;
  states = latest;
  show(select, ...states.map(({ name }) => h('option', { value: name, 'data-key': name }, name)));
  if (select.value !== before) return ask(false);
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

/** A long value is fetched only here. */
async function fieldsOf(name: string, { key, start, value, clipped }: Entry): Promise<Field[]> {
  if (clipped !== undefined) {
    const found = await get<{ value?: unknown; values?: unknown[] }>(pathOf(name), {
      key: JSON.stringify(key),
      json: '',
    });
    if (start !== undefined) found.value = (found.value as Entry[]).find((one) => one.start === start)?.value;
    value = found.values ?? found.value;
  }
  return [
    ['Key', dataText(key)],
    [
      'Value',
      value === undefined
        ? 'Its window has closed.'
        : typeof value === 'string'
          ? value
          : JSON.stringify(value),
    ],
  ];
}

async function load(after: string | undefined): Promise<Page<string>> {
  const [{ name, watermark }, sought] = [chosen(), search.value];
  const query = ranked ? { top: PAGE_ENTRIES } : { search: sought, after, limit: PAGE_ENTRIES };
  const { entries, next } = await get<EntryPage>(pathOf(name), { ...query, clip: CLIP });
  const none = (text: string): Page<string> => ({ content: [empty(text)], first: undefined, next });
  if (entries.length === 0) return none(sought ? 'No key starts with that.' : 'It holds nothing now.');
  if (ranked && !entries.some(({ value, clipped }) => isNumber(value) || clipped?.startsWith('{"$bigint"')))
    return none('Only numbers are ranked, and no value of this state is one.');
  const windowOf = (start: number, end: number): Child[] => {
    const wait =
      watermark !== null && end > watermark && `ends ${duration(end - watermark)} past the watermark`;
    return [`${eventTime(start)} + ${duration(end - start)}`, wait && h('small', '', wait)];
  };
  const keys = rowKeys(entries);
  const rows = table(
    entries,
    [
      ['Key', 'text', ({ key }) => h('code', '', cutTo(CLIP, dataText(key)))],
      ['Window (UTC)', 'window', ({ start, end }) => start !== undefined && windowOf(start, end!)],
      [
        'Value',
        entries.every(({ value }) => typeof value === 'number') ? 'number' : 'text',
        ({ value, clipped }) => h('code', '', clipped === undefined ? valueText(value) : printable(clipped)),
      ],
      ['', 'open', (entry) => openButton(entries.indexOf(entry), 'this entry')],
    ],
    ({ key }) => (dataText(key) === sought ? 'ok' : 'plain'),
    (entry) => keys[entries.indexOf(entry)]!,
  );
  return { content: [rows], first: keys[0], next, onShown: () => void (listed = entries) };
}

/** A key has several rows in a join, and in a bolt with several tasks. */
function rowKeys(entries: readonly Entry[]): string[] {
  const seen = new Map<string, number>();
  return entries.map(({ key, start }) => {
    const name = JSON.stringify([key, start]);
    seen.set(name, (seen.get(name) ?? 0) + 1);
    return `${name} ${seen.get(name)}`;
  });
}
