// Writing runs, under keys that were never used before.
import type { KvBackend } from './contract.ts';
import { filterOf } from './filter.ts';
import { blockKey, lengthOfChange, type Change, type Child, type Place, type Run } from './head.ts';
import { encodeNode, type Node, type Nodes } from './nodes.ts';
import type { Pages } from './scan.ts';
import type { Tuning } from './tuning.ts';

/** Before compression. It also bounds how long a merge keeps its thread. */
const PUT_BYTES = 2 ** 20;
const LAST_ID_MAX = 32;

type Home = { readonly kv: KvBackend; readonly nodes: Nodes; readonly tuning: Tuning };

/** Writes the runs of one change. Their last blocks go to the server together, in `flush`. */
export class RunWriter {
  readonly home: Home;
  readonly attempt: number;
  /** All that it has finished. */
  readonly runs: Run[] = [];
  #blocks: [key: string, value: Buffer][] = [];
  #waitingBytes = 0;

  constructor(home: Home, attempt: number) {
    this.home = home;
    this.attempt = attempt;
  }

  /** Gives `undefined` for no changes. */
  async write(pages: Pages): Promise<Run | undefined> {
    const { tuning } = this.home;
    const run = { id: `${this.attempt}-${tuning.uniqueId()}`, bytes: 0, rows: 0, removed: 0, counted: 0 };
    /** The index node that is being filled at each height above the leaves. */
    const levels: { children: Child[]; length: number }[] = [];
    let [leaf, leafLength, blocks] = [[] as Change[], 0, 0];

    const close = (node: Node, height: number): void => {
      const place = this.#add(run.id, blocks, node, height > 0 || run.bytes < tuning.mergeBytes);
      blocks += place[1];
      if (height === 0) run.bytes += place[2];
      const child: Child = [node.at(-1)![0], place, height === 0 ? filterOf(node as Change[]) : ''];
      const level = (levels[height] ??= { children: [], length: 0 });
      level.length += child[0].length + child[2].length + 24;
      if (level.children.push(child) < 2 || level.length < tuning.indexBytes) return;
      levels[height] = { children: [], length: 0 };
      close(level.children, height + 1);
    };

    for await (const page of pages) {
      for (const change of page) {
        run.rows++;
        if (change[1] === null) run.removed++;
        else if (change[1].endsWith('*')) run.counted++;
        leaf.push(change);
        if ((leafLength += lengthOfChange(change)) < tuning.leafBytes) continue;
        close(leaf, 0);
        [leaf, leafLength] = [[], 0];
        if (this.#waitingBytes >= PUT_BYTES) await this.flush();
      }
    }
    if (leaf.length > 0) close(leaf, 0);
    for (let height = 0; height < levels.length; height++) {
      const { children } = levels[height]!;
      if (height === levels.length - 1 && children.length === 1) {
        const [last, root] = children[0]!;
        this.runs.push({ ...run, root, height, ...(last.length <= LAST_ID_MAX && { last }) });
        return this.runs.at(-1);
      }
      if (children.length > 0) close(children, height + 1);
    }
    return undefined;
  }

  /** Before a run is read, or named in a head. */
  async flush(): Promise<void> {
    const blocks = this.#blocks;
    [this.#blocks, this.#waitingBytes] = [[], 0];
    if (blocks.length > 0) await this.home.kv.put(blocks);
  }

  #add(run: string, first: number, node: Node, keep: boolean): Place {
    const { kv, nodes } = this.home;
    const { packed, bytes } = encodeNode(blockKey(run, first), node);
    let count = 0;
    for (let at = 0; at < packed.length; at += kv.limits.valueBytes)
      this.#blocks.push([blockKey(run, first + count++), packed.subarray(at, at + kv.limits.valueBytes)]);
    this.#waitingBytes += bytes;
    if (keep) nodes.keep(blockKey(run, first), node, bytes);
    return [first, count, bytes];
  }
}
