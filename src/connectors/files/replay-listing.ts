// Finds the files that the stored cursors have read, wherever they are now, and says what to read of each again.
import { refuse } from '../../base/errors.ts';
import type { ListContext, Partition } from '../../contracts/source.ts';
import { INFLATER_BYTES, versionOf } from './content.ts';
import { type Cursor, hasRows, type Position } from './cursor.ts';
import { Elsewhere, pathsOf } from './elsewhere.ts';
import { Found, Unsteady } from './found.ts';
import { Groups } from './groups.ts';
import { Ledger, partsOf, SINGLE } from './ledger.ts';
import { MARKS_MAX, ORDER_MARKS_MAX, reached } from './marks.ts';
import { shown } from './paths.ts';
import type { ReplayHint, Stretch } from './replay-reader.ts';
import { entryAt } from './scan.ts';
import { Survey } from './survey.ts';

const TRIES_MAX = 10;

type Context = ListContext<Position>;

/** A stretch, with the turn at which it began if that was noted. */
type Turned = Stretch & { readonly turn: number | undefined };

export async function listAgain(pattern: string, isByName: boolean, context: Context): Promise<Partition[]> {
  const ledger = new Ledger(pattern, Infinity);
  ledger.update(context);
  for (let tries = 1; ; tries++) {
    const survey = new Survey(pattern);
    try {
      await survey.look(() => []);
      return await partitionsOf(new Search(survey, ledger), ledger, isByName, context);
    } catch (error) {
      if (!(error instanceof Unsteady) || tries === TRIES_MAX) throw error;
    } finally {
      survey.close();
    }
  }
}

async function partitionsOf(
  search: Search,
  ledger: Ledger,
  isByName: boolean,
  context: Context,
): Promise<Partition[]> {
  const partitions: Partition[] = [];
  for (const id of context.positions.keys()) {
    const cursors = id === SINGLE ? ledger.cursors.filter(({ turn }) => turn) : [ledger.get(id) ?? []].flat();
    if (cursors.length === 0) continue;
    let stretches: Turned[] = [];
    let heldBytes = 0;
    for (const cursor of cursors.filter((one) => reached(one) > 0)) {
      const file = await search.find(cursor);
      if (!file) continue;
      stretches.push(...stretchesOf(cursor, file));
      if (cursor.rowsLeft !== undefined || (await file.isGzip())) heldBytes = INFLATER_BYTES;
    }
    if (id === SINGLE) stretches = inOrder(stretches, isByName, context);
    partitions.push({ id, heldBytes, hint: { stretches } satisfies ReplayHint });
  }
  return partitions;
}

function stretchesOf(cursor: Cursor, { path, inode, stats }: Found): Turned[] {
  const { key, marks = [], layout, encoding } = cursor;
  if (marks.length >= MARKS_MAX) {
    refuse('INPUT_GONE', `${shown(path)} was too often read while its last row was only half written.`);
  }
  const place = { key, path, inode, version: versionOf(stats), bytesBefore: 0, bytesAfter: 0 };
  const file = { ...place, closed: true, former: { layout, encoding } };
  const starts = marks[0]?.[0] === 0 ? marks : [[0, undefined] as const, ...marks];
  return starts.flatMap(([from, turn], i) => {
    const to = starts[i + 1]?.[0] ?? reached(cursor);
    return to > from ? { file, name: partsOf(key).name, committed: cursor, to, turn } : [];
  });
}

/** A stretch without a turn is the partition's very first, or was read by a release that made no marks. */
function inOrder(stretches: readonly Turned[], isByName: boolean, context: Context): Turned[] {
  const unmarked = stretches.filter(({ turn }) => turn === undefined);
  const marked = stretches.filter(({ turn }) => turn !== undefined);
  const isTangled = marked.some(({ committed }) => committed.marks!.length >= ORDER_MARKS_MAX);
  if (unmarked.length > 1 || isTangled) {
    context.notice(
      `The state does not record every turn that the source "${context.name}" took between its files. The same rows ` +
        'are read again, but those that a file gained after the next was begun may now come earlier.',
    );
  }
  // A rename gives a file a new turn, and leaves its time alone.
  const timeOf = ({ committed }: Turned): number => (isByName ? 0 : (committed.modifiedMs ?? 0));
  return [
    ...unmarked.sort((a, b) => timeOf(a) - timeOf(b) || a.committed.turn! - b.committed.turn!),
    ...marked.sort((a, b) => a.turn! - b.turn!),
  ];
}

/** Only content counts, so a copy serves as well as the file itself. */
class Search {
  readonly #survey: Survey;
  readonly #ledger: Ledger;
  readonly #elsewhere: Elsewhere;
  readonly #found = new Map<Cursor, Found>();
  #fitting: Groups<Cursor, Found> | undefined;

  constructor(survey: Survey, ledger: Ledger) {
    this.#survey = survey;
    this.#ledger = ledger;
    this.#elsewhere = new Elsewhere(survey);
  }

  /** One that gave no row, such as a header alone, may be missing. */
  async find(cursor: Cursor): Promise<Found | undefined> {
    const known = this.#found.get(cursor);
    if (known) return known;
    const there = this.#at(cursor.path);
    const places = [
      () => (there?.inode === cursor.inode ? [there] : []),
      async () => [
        ...(await this.#inPattern()).get(cursor),
        ...this.#elsewhere.kinOf(pathsOf(cursor), cursor),
        ...(there ? [there] : []),
      ],
      () => this.#elsewhere.near(cursor),
    ];
    for (const place of places) {
      const isItself = (file: Found): number => Number(file.inode === cursor.inode);
      for (const file of (await place()).sort((a, b) => isItself(b) - isItself(a))) {
        if ((await file.likeness(cursor)) !== 'same') continue;
        this.#found.set(cursor, file);
        return file;
      }
    }
    return hasRows(cursor) ? refuse('INPUT_GONE', await whyGone(cursor, there)) : undefined;
  }

  #at(path: string): Found | undefined {
    const entry = entryAt(path);
    return this.#survey.at(path) ?? (entry?.stats.isFile() ? new Found(entry) : undefined);
  }

  async #inPattern(): Promise<Groups<Cursor, Found>> {
    if (this.#fitting) return this.#fitting;
    const fitting = new Groups<Cursor, Found>();
    for (const file of this.#survey.files) {
      for (const cursor of this.#ledger.startingWith(await file.head())) fitting.add(cursor, file);
    }
    return (this.#fitting = fitting);
  }
}

async function whyGone(cursor: Cursor, there: Found | undefined): Promise<string> {
  const likeness = await there?.likeness(cursor);
  let fate = 'has been deleted or moved away';
  if (there?.problem) return there.problem.message;
  if (there) fate = 'has been emptied, edited or replaced';
  if (likeness === 'shorter') fate = 'has been cut short';
  if (likeness === 'edited') fate = 'has been edited';
  return `${shown(cursor.path)} ${fate}, and no file near it holds the ${cursor.lines} lines that were read from it. Put it back, or a copy of it.`;
}
