// Shapes as a tree of their gaps, and the parser made from it. Shapes that begin alike share a path, so a line is
// read once. The parser takes only a shape's exact bytes with valid values between them, which is valid JSON.
import { compile, literalOf, type Outline } from '../compile.ts';
import { memory } from '../loaded.ts';
import type { Shape } from './shape.ts';
import { valueAt } from './values.ts';

const SHAPES_MAX = 32;
/** Keeps the parser below the size at which V8 stops optimising a function. */
const SIZE_MAX = 1500;

/** Adds the rows of the loaded block from `start` on, up to a line that it cannot take. Gives where that starts. */
export type ReadRows = (start: number, rows: unknown[], rowsMax: number) => number;

/** After a gap comes a value and one of these gaps, or else the line has ended and has an outline. */
interface Branch {
  readonly gaps: Map<string, Branch>;
  outline?: Outline;
}

export class ShapeTree {
  readonly #root: Branch = { gaps: new Map() };
  #shapes = 0;
  /** Grows as the parser's code does: by about one for each comparison. */
  size = 0;

  add({ gaps, outline }: Shape): 'added' | 'known' | 'full' {
    let branch = this.#root;
    let shared = 0;
    for (; shared < gaps.length && branch.gaps.has(gaps[shared]!); shared++)
      branch = branch.gaps.get(gaps[shared]!)!;
    if (shared === gaps.length) return 'known';
    const fresh = gaps.slice(shared);
    const growth = (gaps.length + Buffer.byteLength(fresh.join(''))) / 4 + 2 * fresh.length;
    if (this.#shapes >= SHAPES_MAX || this.size + growth > SIZE_MAX) return 'full';
    for (const gap of fresh) branch.gaps.set(gap, (branch = { gaps: new Map() }));
    branch.outline = outline;
    this.#shapes++;
    this.size += growth;
    return 'added';
  }

  compile(): ReadRows | undefined {
    return compile<ReadRows>(
      `function readRows(start,rows,rowsMax){for(let at=start;rows.length<rowsMax;start=at){${codeOf(this.#root, 0)}}return start}`,
      { words: memory.words, last: memory.last, valueAt },
    );
  }
}

function codeOf({ gaps }: Branch, values: number): string {
  // A gap that begins with another is tried before it.
  const ways = [...gaps].sort(([a], [b]) => b.length - a.length);
  const tries = ways.map(([gap, branch]) => {
    const bytes = Buffer.from(gap);
    const rest =
      branch.outline === undefined
        ? `const v${values}=valueAt(at+${bytes.length});if(v${values}===undefined)break;at=last.end;` +
          codeOf(branch, values + 1)
        : `rows.push(${literalOf(branch.outline)});at+=${bytes.length};continue`;
    return `if(${testOf(bytes)}){${rest}}`;
  });
  return `${tries.join('')}break`;
}

/** Compares four bytes at a time. No gap has a zero byte, so this stops at the end of the block. */
function testOf(gap: Buffer): string {
  const padded = Buffer.concat([gap], gap.length + 4);
  const tests = [];
  for (let at = 0; at < gap.length; at += 4) {
    const mask = gap.length - at < 4 ? `&${2 ** (8 * (gap.length - at)) - 1}` : '';
    tests.push(`(words.getInt32(at+${at},true)${mask})===${padded.readInt32LE(at)}`);
  }
  return tests.join('&&') || 'true';
}
