// The options that the tests of a pipeline share, and the checks on them.
import { DAY_MS } from '../base/duration.ts';
import { preview, refuse } from '../base/errors.ts';
import { offerNearest } from '../base/nearest.ts';
import { isDate } from '../base/realm.ts';
import type { Plan } from '../contracts/plan.ts';
import { planOf } from '../pipeline/planner.ts';
import type { Pipeline } from '../pipeline/types.ts';
import { loadPipeline } from '../run/pipeline/load-pipeline.ts';
import type { Subject } from './trial.ts';

/** A source's rows, or its rows by partition. */
export type Rows<T = unknown> = readonly T[] | Readonly<Record<string, readonly T[]>>;

export interface CommonOptions {
  /** Values for `p.arg`. Those that only sources and sinks use need none. */
  readonly args?: Readonly<Record<string, string>>;
  /** Whether the input ends here, so that every window and timer fires. Default `true`. */
  readonly drain?: boolean;
  readonly onError?: 'stop' | 'dead-letter';
  /** The time of day, which stands still during a test. Default: the coming midnight, UTC. */
  readonly now?: number | Date;
  readonly seed?: number;
}

export function checkNames(given: object, known: readonly string[], what: string): void {
  for (const name of Object.keys(given)) {
    if (!known.includes(name))
      refuse('USAGE', `${JSON.stringify(name)} is not ${what}. ${offerNearest(name, known)}`);
  }
}

export function checkWhole(value: unknown, name: string, min: number, max: number = 2 ** 31 - 1): void {
  if (value === undefined || (Number.isInteger(value) && Number(value) >= min && Number(value) <= max))
    return;
  refuse('USAGE', `"${name}" is ${preview(value)}, but must be a whole number from ${min} to ${max}.`);
}

export const COMMON_OPTIONS: readonly string[] = ['inputs', 'args', 'drain', 'onError', 'now', 'seed'];

/** Checks the shared options; `own` names the caller's others. `formerSources` may have inputs too. */
export async function subjectOf(
  target: Pipeline | URL,
  options: CommonOptions & { readonly inputs: object },
  own: readonly string[],
  formerSources: readonly string[] = [],
): Promise<{ subject: Subject; plan: Plan; sources: string[] }> {
  const inputs: unknown = (options as Partial<typeof options> | undefined)?.inputs;
  if (typeof inputs !== 'object' || inputs === null || Array.isArray(inputs)) {
    refuse(
      'USAGE',
      `"inputs" is ${preview(inputs)}. Give the rows by the name of their source: { inputs: { text: ... } }.`,
    );
  }
  checkNames(options, [...COMMON_OPTIONS, ...own], 'an option');
  const {
    args = {},
    drain = true,
    onError = 'stop',
    now = Math.ceil(Date.now() / DAY_MS) * DAY_MS,
  } = options;
  if (typeof drain !== 'boolean') refuse('USAGE', `"drain" is ${preview(drain)}, but must be true or false.`);
  if (onError !== 'stop' && onError !== 'dead-letter') {
    refuse('USAGE', `"onError" is ${preview(onError)}, but must be 'stop' or 'dead-letter'.`);
  }
  const nowMs = isDate(now) ? now.getTime() : now;
  if (!Number.isSafeInteger(nowMs))
    refuse('USAGE', `"now" is ${preview(now)}, but must be a Date or epoch milliseconds.`);
  checkWhole(options.seed, 'seed', -(2 ** 31));
  const subject = { plan: await plannerOf(target, args), drain, onError, nowMs };
  const plan = subject.plan();
  const sources = [...new Set([...sourceNames(plan), ...formerSources])];
  checkNames(inputs, sources, `a source of "${plan.name}"`);
  return { subject, plan, sources };
}

/** Gives what builds the plan anew. */
export async function plannerOf(
  target: Pipeline | URL,
  args: CommonOptions['args'] = {},
): Promise<() => Plan> {
  const pipeline = target instanceof URL ? await loadPipeline(target) : target;
  return () => planOf(pipeline, { args, placeholderArgs: true });
}

export const sourceNames = (plan: Plan): string[] => plan.sources.map(({ name }) => name);

export const isFlat = (rows: Rows): rows is readonly unknown[] => Array.isArray(rows);

export function checkRows(rows: unknown, source: string): Rows {
  const isByPartition =
    Object.prototype.toString.call(rows) === '[object Object]' && Object.values(rows!).every(Array.isArray);
  if (Array.isArray(rows) || isByPartition) return rows as Rows;
  return refuse(
    'USAGE',
    `The input of "${source}" is ${preview(rows, 80)}. Give an array of rows, or an object with one array for each partition.`,
  );
}

/** A plain array is one partition, named after its source. */
export function partitionsOf(rows: Rows, source: string): Readonly<Record<string, readonly unknown[]>> {
  return isFlat(rows) ? { [source]: rows } : rows;
}
