// A tree is one name's entries, or its timers on one clock: a base, under runs of newer changes.
import { compareText } from '../../../base/key.ts';
import type { TimerClock } from '../../../contracts/operator.ts';
import { isInner } from '../../../contracts/stored.ts';
import type { Connection } from '../connection.ts';
import { IDS_PER_NAME } from '../schema.ts';
import { NAMES, RUNS, type Name, type Run } from '../tables.ts';
import { BufferCursor, LiveCursor, type Cursor } from './cursor.ts';
import { mayHave, PlaceHash } from './filter.ts';
import { BASE, Layer, type TreeId } from './layer.ts';
import { bytesOf, END, START } from './lines.ts';
import { Packs } from './packs.ts';
import { RowLayer } from './row-layer.ts';

export type Part = 'entries' | TimerClock;

/** Stored: a part's number is its place here. */
const PARTS: readonly Part[] = ['entries', 'event', 'wall'];

type Named = Pick<Name, 'id' | 'name' | 'kind'>;

/** For a base of which a small commit reads and rewrites a block for each key. */
const SCATTERED = { weight: 4000, lineWeight: 0 };

const later = (a: string, b: string): string => (compareText(a, b) < 0 ? b : a);
const earlier = (a: string, b: string): string => (compareText(a, b) < 0 ? a : b);

/** It is good for one transaction. */
export class Tree implements TreeId {
  readonly file: Connection;
  readonly id: number;
  readonly what: string;
  /** Only entries are looked up by key, so only their runs have filters. */
  readonly hasKeys: boolean;
  readonly name: string;
  readonly part: Part;
  readonly base: Layer;
  readonly packs: Packs;
  readonly #layers = new Map<number, Layer>();

  constructor(file: Connection, { id, name, kind }: Named, part: Part) {
    this.file = file;
    this.name = name;
    this.part = part;
    this.id = id * IDS_PER_NAME + PARTS.indexOf(part);
    this.hasKeys = part === 'entries';
    this.what = `the ${this.hasKeys ? part : `${part} timers`} of "${name}"`;
    // Only what SQL shows needs a row for each line.
    if (this.hasKeys && !isInner({ kind })) this.base = new RowLayer(file, this);
    else this.base = new Layer(file, this, BASE, this.hasKeys ? SCATTERED : undefined);
    this.packs = new Packs(file, this);
  }

  static allOf(file: Connection, names: readonly Named[] = NAMES.all(file)): Tree[] {
    return names.flatMap((name) => PARTS.map((part) => new Tree(file, name, part)));
  }

  /** Newest first. */
  get runs(): Run[] {
    return RUNS.all(this.file)
      .filter(({ tree }) => tree === this.id)
      .sort((a, b) => b.rank - a.rank || b.id - a.id);
  }

  linesOf({ id }: Pick<Run, 'id'>): Layer {
    return this.#layer(id);
  }

  filtersOf({ id }: Pick<Run, 'id'>): Layer {
    return this.#layer(-id);
  }

  #layer(id: number): Layer {
    if (!this.#layers.has(id)) this.#layers.set(id, new Layer(this.file, this, id));
    return this.#layers.get(id)!;
  }

  /** The lines that are there now, between two bounds. `runs` may leave out those that have none of them. */
  scan(from: string = START, to: string = END, runs: readonly Run[] = this.runs): Cursor {
    const base = this.base.lines(from, earlier(to, END));
    if (runs.length === 0) return new BufferCursor(base);
    const newer = runs.map((run) => this.linesOf(run).lines(later(from, run.first), earlier(to, run.end)));
    return new LiveCursor([...newer, base]);
  }

  /** Those of the runs that may have lines of a key between two of its bounds. */
  runsWith(key: string, from: string, to: string, runs: readonly Run[] = this.runs): readonly Run[] {
    if (runs.length === 0) return runs;
    const hash = new PlaceHash().of(bytesOf(Buffer.from(`${key}\t\x1f`)), 0).key;
    return runs.filter((run) => {
      const last = earlier(to, run.end);
      for (let at = later(from, run.first); compareText(at, last) < 0;) {
        const { body, end } = this.filtersOf(run).covering(at);
        if (mayHave(bytesOf(body), hash)) return true;
        at = end;
      }
      return false;
    });
  }
}
