// What `checkSource` and `checkSink` share: rules, each tried on an input or target of its own, and their report.
import { formatDuration, parseDuration, type Duration } from '../../base/duration.ts';
import { isUnreachable, LeisterError, messageOf, preview, refuse } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';
import { counted } from '../../base/words.ts';
import type { Awaitable } from '../../contracts/source.ts';
import { canonical } from '../canonical.ts';
import { unmatched } from '../difference.ts';
import { tell } from '../tell.ts';

// Taken at load, so that a test runner's fake timers do not stop the check.
const { setTimeout, clearTimeout } = globalThis;

export interface ConnectorOptions<R> {
  /** Makes the row numbered `n`, unlike any other. Default: `{ id: n }`. */
  row?(n: number): R;
  /** By rule, why this connector cannot be held to it. The reason is printed. */
  readonly skip?: Readonly<Record<string, string>>;
  /** How long one call may take. Default `'1m'`. */
  readonly timeout?: Duration;
}

export interface ConnectorReport {
  readonly passed: string[];
  /** These are printed too. */
  readonly skipped: { readonly rule: string; readonly reason: string }[];
}

/** What an input and a target have in common. */
export interface Place {
  /** All that it holds besides its rows, such as tables, files and keys, by which to see that `check` writes nothing. */
  contents?(): Awaitable<unknown>;
  /** Removes it. */
  close?(): Awaitable<unknown>;
}

export interface Rule<Bench> {
  /** What the contract asks, and how to keep it. */
  readonly asks: string;
  readonly mend: string;
  run(bench: Bench): Promise<void>;
}

/** The connector has broken the rule under way. */
export class Breach extends Error {}
class Unfit extends Error {}

export function breach(finding: string): never {
  throw new Breach(finding);
}

/** The rule under way does not apply. */
export function unfit(reason: string): never {
  throw new Unfit(reason);
}

const SHOWN_MAX = 3;
const TRIES_MAX = 20;

/** `when` starts the sentence that says how they differ. */
export function expectRows(when: string, found: readonly unknown[], expected: readonly unknown[]): void {
  const { extra, missing } = unmatched(found, expected);
  const known = new Set(expected.map((row) => canonical(row)));
  const kinds = {
    missing,
    doubled: extra.filter((row) => known.has(canonical(row))),
    'not expected': extra.filter((row) => !known.has(canonical(row))),
  };
  const findings = Object.entries(kinds).flatMap(([kind, rows]) => {
    const shown = rows.slice(0, SHOWN_MAX).map((row) => preview(row, 60));
    const list = [...shown, ...(rows.length > SHOWN_MAX ? ['…'] : [])].join(', ');
    return rows.length > 0 ? `${counted(rows.length, 'row')} ${kind} (${list})` : [];
  });
  if (findings.length > 0) breach(`${when}: ${findings.join(', and ')}.`);
}

/** As a run does, it waits out what is unreachable, though not for ever. */
export async function retried<T>(work: () => Promise<T>): Promise<T> {
  for (let tries = 1; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (!isUnreachable(error) || tries === TRIES_MAX) throw error;
      await pause(5 * tries);
    }
  }
}

export const pause = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** What one rule has to work with. */
export class Bench<P extends Place, R> {
  readonly place: P;
  readonly timeoutMs: number;
  readonly #row: (n: number) => R;
  readonly #closers: (() => Promise<unknown>)[] = [];

  constructor(place: P, { row = (id) => ({ id }) as R, timeout = '1m' }: ConnectorOptions<R>) {
    this.place = place;
    this.timeoutMs = parseDuration(timeout, '"timeout"', 1);
    this.#row = row;
  }

  /** Those numbered `first` to `last`, made anew, since a connector may change what it is given. */
  rows(first: number, last: number = first): R[] {
    return Array.from({ length: last - first + 1 }, (_, index) => this.#row(first + index));
  }

  async call<T>(method: string, call: () => Awaitable<T>): Promise<T> {
    let timer: NodeJS.Timeout | undefined;
    const hung = new Promise<never>((_, reject) => {
      const finding = `${method}() has not settled after ${formatDuration(this.timeoutMs)}.`;
      timer = setTimeout(() => reject(new Breach(finding)), this.timeoutMs);
    });
    try {
      return await Promise.race([call(), hung]);
    } finally {
      clearTimeout(timer);
    }
  }

  /** Breaks the rule if the work changes the place's `contents`. */
  async unchanged(work: () => Promise<unknown>): Promise<void> {
    const before = await this.place.contents?.();
    const text = canonical(before);
    await work();
    const after = await this.place.contents?.();
    if (canonical(after) !== text)
      breach(`check() changed the contents from ${preview(before)} to ${preview(after)}.`);
  }

  atEnd(close: () => Promise<unknown>): void {
    this.#closers.push(close);
  }

  async close(): Promise<void> {
    // A run only gives notice of a `close` that throws.
    for (const close of this.#closers) await close().catch(() => {});
    await this.place.close?.();
  }
}

interface Check<P extends Place, R, B extends Bench<P, R>> {
  readonly name: string;
  readonly connector: 'source' | 'sink';
  /** The first is the plainest use. If it fails, the others are not tried. */
  readonly rules: Readonly<Record<string, Rule<B>>>;
  /** The options beyond the shared ones. */
  readonly options: readonly string[];
  /** The methods that a place needs, and those that it may have. */
  readonly needs: readonly string[];
  readonly mayHave: readonly string[];
  bench(place: P): B;
}

export async function holdTo<P extends Place, R, B extends Bench<P, R>>(
  check: Check<P, R, B>,
  newPlace: () => Awaitable<P>,
  options: ConnectorOptions<R>,
): Promise<ConnectorReport> {
  const { name, connector, rules, needs } = check;
  const usage = `${name} takes a function that gives a new { ${needs.join(', ')} } each time`;
  if (typeof newPlace !== 'function') refuse('USAGE', `${usage}, but got ${preview(newPlace, 80)}.`);
  checkConnectorOptions(check, options);
  const report: ConnectorReport = { passed: [], skipped: [] };
  const broken: { rule: string; error: unknown }[] = [];
  for (const [index, [rule, { run }]] of Object.entries(rules).entries()) {
    const reason = options.skip?.[rule];
    if (reason !== undefined) {
      report.skipped.push({ rule, reason });
      continue;
    }
    const place = await newPlace();
    checkOptions(place, [...needs, ...check.mayHave, 'contents', 'close'], `What ${name}'s function gives`);
    const lacking = needs.find((method) => typeof Reflect.get(place, method) !== 'function');
    if (lacking) refuse('USAGE', `${usage}, but its "${lacking}" is not a function.`);
    const bench = check.bench(place);
    try {
      await run(bench);
      report.passed.push(rule);
    } catch (error) {
      if (error instanceof Unfit) report.skipped.push({ rule, reason: error.message });
      else broken.push({ rule, error });
    } finally {
      await bench.close();
    }
    if (index === 0 && broken.length > 0) break;
  }
  tell(name, skippedLines(report));
  if (broken.length === 0 && report.passed.length === 0)
    refuse('NOTHING_COMPARED', `The ${connector} was held to no rule, since each was skipped.`);
  if (broken.length === 0) return report;

  const sections = broken.map(({ rule, error }) => {
    const found = error instanceof Breach ? error.message : `A call threw: ${messageOf(error)}`;
    return `"${rule}": ${rules[rule]!.asks}\n  Found: ${found}\n  To mend it: ${rules[rule]!.mend}`;
  });
  const message = [`The ${connector} breaks ${counted(broken.length, 'rule')} of its contract.`, ...sections];
  const cause = broken.find(({ error }) => !(error instanceof Breach))?.error;
  throw Object.assign(new LeisterError('CONTRACT_BROKEN', message.join('\n\n'), cause ? { cause } : {}), {
    rules: broken.map(({ rule }) => rule),
  });
}

function skippedLines({ skipped }: ConnectorReport): string[] {
  return [...new Set(skipped.map(({ reason }) => reason))].map((shared) => {
    const rules = skipped.filter(({ reason }) => reason === shared).map(({ rule }) => `"${rule}"`);
    return `${rules.join(', ')} ${rules.length > 1 ? 'were' : 'was'} not checked: ${shared}`;
  });
}

function checkConnectorOptions(
  check: { name: string; rules: object; options: readonly string[] },
  options: ConnectorOptions<unknown>,
): void {
  checkOptions(options, ['row', 'skip', 'timeout', ...check.options], check.name);
  const { row, skip = {}, timeout } = options;
  if (timeout !== undefined) parseDuration(timeout, '"timeout"', 1);
  if (row !== undefined && (typeof row !== 'function' || canonical(row(1)) === canonical(row(2))))
    refuse(
      'USAGE',
      '"row" must be a function that gives another row for each number, as in (n) => ({ id: n }).',
    );
  checkOptions(skip, Object.keys(check.rules), '"skip"');
  for (const [rule, reason] of Object.entries(skip)) {
    if (typeof reason !== 'string' || reason === '')
      refuse('USAGE', `"skip" has ${preview(reason)} for "${rule}". Give the reason in words.`);
  }
}
