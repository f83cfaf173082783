// A storage format: the hidden folder in which one sink's rows of one lineage wait for their files.
//
//   TXID.rows   a delivery's segment
//   TXID.plan   what is being made of the segments after TXID
//   TXID.done   every segment up to TXID is in finished files
//
// Nothing there is ever replaced, so of two processes that put the same name one wins and both go on alike. All that
// lies behind the highest `done` is waste, even if a process that was paused puts it there again.
import { createHash, randomUUID } from 'node:crypto';
import { text as textOf } from 'node:stream/consumers';
import type { Bytes, Target } from './targets/target.ts';

/** Decides each file's name and rows, so that a roll which is begun again makes the same files. */
export interface Plan {
  readonly txids: readonly number[];
  /** What the names of its files start with. */
  readonly stem: string;
  readonly fileBytesMax: number;
}

export interface View {
  /** The txid up to which all rows are in finished files. */
  readonly finished: number;
  /** The last txid that is finished or staged. */
  readonly last: number;
  /** By txid and in its order, the size of each later segment. */
  readonly segments: ReadonlyMap<number, number>;
  readonly isPlanned: boolean;
  readonly waste: readonly string[];
  readonly drafts: readonly string[];
}

export interface Owner {
  readonly pipeline: string;
  readonly sink: string;
  readonly lineage: string;
}

const ENTRY = /^(\d+)\.(rows|plan|done)$/;

export const padded = (txid: number): string => String(txid).padStart(12, '0');

export class Staging {
  readonly target: Target;
  readonly owner: Owner;
  readonly id: string;
  readonly folder: string;

  constructor(target: Target, owner: Owner) {
    this.target = target;
    this.owner = owner;
    const names = JSON.stringify([owner.pipeline, owner.sink, owner.lineage]);
    this.id = createHash('sha256').update(names).digest('hex').slice(0, 16);
    this.folder = `.leister/${this.id}`;
  }

  async look(): Promise<View> {
    const listed = await this.target.list(this.folder);
    const entries = listed
      .flatMap(({ name, bytes }) => {
        const [, txid, kind] = ENTRY.exec(name) ?? [];
        return kind ? { name: `${this.folder}/${name}`, txid: Number(txid), kind, bytes } : [];
      })
      .sort((a, b) => a.txid - b.txid);
    const finished = entries.findLast(({ kind }) => kind === 'done')?.txid ?? 0;
    const staged = entries.filter(({ kind, txid }) => kind === 'rows' && txid > finished);
    return {
      finished,
      last: staged.at(-1)?.txid ?? finished,
      segments: new Map(staged.map(({ txid, bytes }) => [txid, bytes])),
      isPlanned: entries.some(({ kind, txid }) => kind === 'plan' && txid === finished),
      waste: entries
        .filter(({ kind, txid }) => txid < finished || (txid === finished && kind === 'rows'))
        .map(({ name }) => name),
      drafts: listed
        .filter(({ name }) => name.endsWith('.draft'))
        .map(({ name }) => `${this.folder}/${name}`),
    };
  }

  /** Puts any file of the target. Like the methods below, it says false if the file was there. */
  put(name: string, bytes: Bytes): Promise<boolean> {
    return this.target.put(name, bytes, `${this.folder}/${randomUUID()}.draft`);
  }

  /** Tells a person whose folder this is. */
  putOwner(): Promise<boolean> {
    return this.put(`${this.folder}/owner`, json(this.owner));
  }

  putSegment(txid: number, bytes: Bytes): Promise<boolean> {
    return this.put(this.nameOf(txid, 'rows'), bytes);
  }

  putPlan(after: number, plan: Plan): Promise<boolean> {
    return this.put(this.nameOf(after, 'plan'), json([plan, digestOf(plan)]));
  }

  putDone(txid: number): Promise<boolean> {
    return this.put(this.nameOf(txid, 'done'), json(txid));
  }

  getSegment(txid: number): AsyncIterable<Buffer> {
    return this.target.get(this.nameOf(txid, 'rows'));
  }

  async getPlan(after: number): Promise<Plan | 'damaged'> {
    const text = await textOf(this.target.get(this.nameOf(after, 'plan')));
    try {
      const [plan, digest] = JSON.parse(text) as [Plan, string];
      return digest === digestOf(plan) ? plan : 'damaged';
    } catch {
      return 'damaged';
    }
  }

  nameOf(txid: number, kind: 'rows' | 'plan' | 'done'): string {
    return `${this.folder}/${padded(txid)}.${kind}`;
  }
}

const json = (value: unknown): Bytes => [Buffer.from(`${JSON.stringify(value)}\n`)];

const digestOf = (plan: Plan): string => createHash('sha256').update(JSON.stringify(plan)).digest('hex');
