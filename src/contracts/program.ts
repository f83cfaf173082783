// Stored, in `Progress`: what a state remembers of the programs that ran on it, so that the next one finds its
// parts by what they are and not by where they stand. A `code` is a hash of a function's text.

/** An `eventTime`. Its place in `SourceRecord.clocks` is its place in each partition's `times`, for good. */
export interface EventTimeRecord {
  /** The states and sinks that it feeds, however far downstream. */
  readonly feeds: readonly string[];
  readonly code: number;
  /** The code of all the functions up to it. */
  readonly path: number;
  /** Its `slot` in the present program, or `null` if it has left. */
  readonly slot: number | null;
}

export interface SourceRecord {
  readonly name: string;
  /** Its `eventTime`s, under the name that they are stored by. */
  readonly clocks: readonly EventTimeRecord[];
  /** The txid at which it was last reset. Rows that are read again get new order ids by it. */
  readonly resetAt?: number;
}

/** What feeds one side of a join and not the other. */
export interface SideRecord {
  readonly names: readonly string[];
  readonly codes: readonly number[];
  /** Whether its branch was written before the other's. */
  readonly first: boolean;
}

export interface StateRecord {
  readonly name: string;
  /** Whether the present program has it. */
  readonly used: boolean;
  readonly feeds: readonly string[];
  readonly sides?: readonly SideRecord[];
  /** Where rows wait: the code of the steps that are only before it, and of those that are only after it. */
  readonly around?: { readonly before: readonly number[]; readonly after: readonly number[] };
  readonly timed?: true;
  readonly ttlMs?: number;
  /** Its form is not `bare`: having had a ttl, its entries hold the time of their last write, or it is an old join. */
  readonly stamped?: true;
  /** As `Step.partOf`. */
  readonly partOf?: string;
  /** For a `changes()`, which has no name of its own: what the present program's plan calls it. */
  readonly planned?: string;
  /** For a table operator: the way from each table that it follows. */
  readonly inputs?: readonly TableInput[];
  /** For a `changes()`: the states and sinks that get its rows first, and those that did and no longer do. */
  readonly consumers?: readonly string[];
  readonly formerConsumers?: readonly string[];
}

export interface TableInput {
  readonly table: string;
  readonly steps: Route['steps'];
}

export type Link = readonly [from: string, to: string];

export interface ProgramRecord {
  readonly sources: readonly SourceRecord[];
  readonly states: readonly StateRecord[];
  /** The present program's names, and which passes rows straight to which. */
  readonly links: readonly Link[];
}

/** The name under which the store has a step of the present program. */
export function storedName(program: ProgramRecord | undefined, planned: string): string {
  return program?.states.find((state) => state.used && state.planned === planned)?.name ?? planned;
}

/** A pass over a state's keys, which gives each its timer under the present ttl. */
export interface KeyConversion {
  readonly of: 'keys';
  readonly name: string;
  /** The encoded key at which it goes on. */
  readonly from: string;
  /** The entries have no stamp yet. */
  readonly wraps: boolean;
  /** The time that each key counts as written at, if its own is not to stay. */
  readonly written?: number | 'now' | 'first watermark';
}

/** Work that brings a state into line with a changed ttl, before anything is read. */
export type Conversion =
  | KeyConversion
  /** Fires all the timers on the clocks that the state no longer follows. */
  | { readonly of: 'timers'; readonly name: string };

/** A bolt's values go from one version to the next in a single commit, which also gives the name this detail. */
export interface Migration {
  readonly name: string;
  readonly from: number;
  readonly detail: string;
}

/** The dead letters up to the txid have the old name. */
export interface Renamed {
  readonly from: string;
  readonly to: string;
  readonly txid: number;
}

export type Rebuilt = readonly [name: string, tag: string];

/** What a name was called first. A source or sink is still told that one, since its target may know it by that. */
export function firstName(renamed: readonly Renamed[] | undefined, name: string): string {
  let first = name;
  for (const { from, to } of (renamed ?? []).toReversed()) {
    // The name was taken anew after that.
    if (from === first) break;
    if (to === first) first = from;
  }
  return first;
}

/** The steps from a source or keyed step to a named end, each with its kind and code. */
export interface Route {
  readonly steps: readonly (readonly [kind: string, code: number])[];
  readonly end: string;
}

/** The states and sinks that a dead letter's row had still to reach, and the program's others. */
export interface Reach {
  readonly below: readonly string[];
  readonly beside: readonly string[];
}

/** Where in a program a dead letter arose. */
export interface Way extends Reach {
  /** The source or state that its branch starts from. */
  readonly root: string;
  readonly lookup: boolean;
  /** How many steps of each route the row had passed. */
  readonly passed: number;
  /** `others` has, for each other step that only its code tells from this one on the route, the code of its own route. */
  readonly routes: readonly (Route & { readonly others: readonly (readonly number[])[] })[];
}
