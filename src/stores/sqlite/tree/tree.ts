// A tree is one name's entries, or its timers on one clock: a base, under runs of newer changes.
import { compareText } from '../../../base/key.ts';
import type { TimerClock } from '../../../contracts/operator.ts';
import type { Connection } from '../connection.ts';
import { IDS_PER_NAME } from '../schema.ts';
import { NAMES, RUNS, type Run } from '../tables.ts';
import { BufferCursor, LiveCursor, type Cursor } from './cursor.ts';
import { hashPlace, mayHave } from './filter.ts';
import { BASE, Layer, type Block, type TreeId } from './layer.ts';
import { boundOf, compareLines, END, isDeletion, lineEnd, placeAt, seek, START, type Line } from './lines.ts';
import { RowLayer } from './row-layer.ts';

export type Part = 'entries' | TimerClock;

/** Stored: a part's number is its place here. */
const PARTS: readonly Part[] = ['entries', 'event', 'wall'];

const later = (a: string, b: string): string => (compareText(a, b) < 0 ? b : a);
const earlier = (a: string, b: string): string => (compareText(a, b) < 0 ? a : b);

/** Finds the blocks of lines that come in order, without making text of each. */
class Finger {
  readonly #layer: Layer;
  #block: Block | undefined;
  #end!: Buffer;
  /** Up to here, the block's lines are below those still to come. */
  at = 0;

  constructor(layer: Layer) {
    this.#layer = layer;
  }

  bodyFor(bytes: Buffer, start: number): Buffer {
    if (!this.#block || compareLines(bytes, start, this.#end, 0) > 0) {
      this.#block = this.#layer.covering(placeAt(bytes, start));
      this.#end = boundOf(this.#block.end);
      this.at = 0;
    }
    return this.#block.body;
  }
}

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
  readonly #layers = new Map<number, Layer>();

  constructor(file: Connection, { id, name }: { id: number; name: string }, part: Part) {
    this.file = file;
    this.name = name;
    this.part = part;
    this.id = id * IDS_PER_NAME + PARTS.indexOf(part);
    this.hasKeys = part === 'entries';
    this.what = `the ${this.hasKeys ? part : `${part} timers`} of "${name}"`;
    this.base = this.hasKeys ? new RowLayer(file, this) : new Layer(file, this, BASE);
  }

  static allOf(file: Connection, names: readonly { id: number; name: string }[] = NAMES.all(file)): Tree[] {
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
    const hash = hashPlace(Buffer.from(`${key}\t\x1f`), 0);
    return runs.filter((run) => {
      const last = earlier(to, run.end);
      for (let at = later(from, run.first); compareText(at, last) < 0;) {
        const { body, end } = this.filtersOf(run).covering(at);
        if (mayHave(body, hash)) return true;
        at = end;
      }
      return false;
    });
  }

  /** Looks up the places that start at `starts`, in their `order`, for as long as `found` says true. */
  find(
    bytes: Buffer,
    starts: Uint32Array,
    order: Uint32Array,
    found: (index: number, line: Line) => boolean,
  ): boolean {
    const { runs } = this;
    const hashes = new Int32Array(runs.length > 0 ? order.length : 0);
    for (let i = 0; i < hashes.length; i++) hashes[i] = hashPlace(bytes, starts[i]!);
    let left = order.length;
    for (const run of [...runs, undefined]) {
      const lines = new Finger(run ? this.linesOf(run) : this.base);
      const filters = run && new Finger(this.filtersOf(run));
      const bounds = run &&
        (run.first !== START || run.end !== END) && [boundOf(run.first), boundOf(run.end)];
      let kept = 0;
      for (let i = 0; i < left; i++) {
        const index = (order[kept++] = order[i]!);
        const start = starts[index]!;
        if (
          bounds &&
          (compareLines(bytes, start, bounds[0]!, 0) < 0 || compareLines(bytes, start, bounds[1]!, 0) > 0)
        )
          continue;
        if (filters && !mayHave(filters.bodyFor(bytes, start), hashes[index]!)) continue;
        const body = lines.bodyFor(bytes, start);
        const at = (lines.at = seek(body, lines.at, bytes, start));
        if (at === body.length || compareLines(body, at, bytes, start) !== 0) continue;
        kept--;
        const line = { bytes: body, start: at, end: lineEnd(body, at) };
        if (!isDeletion(line) && !found(index, line)) return false;
      }
      left = kept;
    }
    return true;
  }
}
