// persistentAggregate, and stateQuery, which reads it.
import { decode, Encoded } from '../base/codec.ts';
import type { Duration } from '../base/duration.ts';
import { decodeKey, detached } from '../base/key.ts';
import type { Keyed, Needs, Operator, OperatorTask, Shape, Ttl } from '../contracts/operator.ts';
import {
  addsUp,
  fieldTypes,
  foldOf,
  isOrdered,
  mayHaveMembers,
  park,
  unpark,
  aggregationOf,
  type Aggregation,
  type Aggregators,
  type TextForm,
} from './aggregation.ts';
import { checkOptions } from './checks.ts';
import {
  isSweep,
  memberPrefix,
  Members,
  NO_MEMBERS,
  startSweep,
  sweep,
  wantMembers,
  wantSweep,
} from './members.ts';
import type { Emitting, Site } from './step.ts';
import { copy } from './subkeys.ts';
import {
  armExpiry,
  describeTtl,
  expire,
  formsOf,
  isAlive,
  NEVER,
  readAlive,
  restamp,
  ttlTime,
  ttlOf,
  type Expiring,
} from './ttl.ts';
import { isWaiting, noteOf, release, wait } from './waiting.ts';

export interface KeyValue<K, V> {
  key: K;
  value: V;
}

export interface AggregateOptions {
  ttl?: Duration;
}

export function persistentAggregate<K, T, R>(
  { name, timing }: Site,
  aggregator: Aggregators<T, R>,
  options: AggregateOptions = {},
): Emitting<KeyValue<K, R>> {
  checkOptions(options, ['ttl'], `persistentAggregate "${name}"`);
  const aggregation = aggregationOf(aggregator, name);
  const ttl = options.ttl === undefined ? undefined : ttlOf(options.ttl, timing, name);
  return { ...aggregateOperator(aggregation, ttl), lookup: stateQueryOperator(aggregation, ttl) };
}

const PREFIX = memberPrefix('');

function shapeOf(aggregation: Aggregation, ttl: Ttl | undefined): Shape {
  return { kind: 'aggregate', detail: aggregation.type + describeTtl(ttl), ...fieldTypes(aggregation) };
}

function aggregateOperator(aggregation: Aggregation, ttl: Ttl | undefined): Operator {
  if (ttl) return expiringOperator(aggregation, ttl);
  const { add, result, membersOf, textForm } = aggregation;
  const task: OperatorTask = {
    needs(input, needs) {
      needs.want('');
      if (membersOf) wantMembers(membersOf(input.value), PREFIX, needs);
    },
    onRow(input, keyed) {
      keyed.set('', add(keyed.get(''), input.value, membersOf ? new Members(keyed, PREFIX) : NO_MEMBERS));
      keyed.defer();
    },
    onFlush(time, keyed) {
      keyed.emit({ key: decodeKey(keyed.key), value: result(keyed.get('')) }, time);
    },
  };
  // An accumulator that is not an object, such as a sum of integers, is its own result.
  const show: Operator['show'] = (subkey, accumulator) =>
    subkey === '' && typeof accumulator === 'object' ? { value: result(accumulator) } : undefined;
  return {
    shape: shapeOf(aggregation, ttl),
    byArrival: isOrdered(aggregation),
    fold: foldOf(aggregation),
    emitsUpdates: true,
    addsUp: addsUp(aggregation),
    forms: formsOf(aggregation.type),
    stamped: expiringOperator(aggregation, NEVER),
    ...(!aggregation.plain && { show }),
    create: () => task,
    ...(textForm && asText(aggregation, textForm)),
  };
}

/** What takes the place of the usual parts where accumulators can stay encoded. */
function asText(aggregation: Aggregation, form: TextForm): Partial<Operator> {
  const fold = foldOf(aggregation);
  const task: OperatorTask = {
    needs: (_, needs) => void needs.want(''),
    onRow({ text }, keyed) {
      const held = keyed.getText('');
      const next =
        held === undefined
          ? detached(text)
          : form.write(aggregation.combine!(form.read(held), form.read(text)));
      if (next !== held) keyed.put('', next);
      keyed.defer();
    },
    onFlush(time, keyed) {
      const row = `{"key":${keyed.key},"value":${form.resultOf(keyed.getText('')!)}}`;
      keyed.emit(keyed.onlySinks ? new Encoded(row) : decode(row), time);
    },
  };
  return {
    fold: { ...fold, pack: (partial) => new Encoded(form.write(fold.pack ? fold.pack(partial) : partial)) },
    takesText: true,
    shownText: (text) => form.resultOf(text),
    create: () => task,
  };
}

/** Stored for each key once there is a ttl. Without one, the bare accumulator is. */
interface Entry extends Expiring {
  /** When it last started from empty, or `''` before the ttl. Members are stored under it, so a fresh start sees none. */
  readonly since: number | '';
  /** `since` is on another clock than the ttl's. */
  readonly restamped?: true;
  readonly members?: true;
}

function expiringOperator(aggregation: Aggregation, ttl: Ttl): Operator {
  const ordered = ttl.clock === 'event';

  function want({ membersOf }: Aggregation, lifted: unknown, needs: Needs): void {
    if (!needs.want('') || !membersOf) return;
    const entry = needs.get('') as Entry | undefined;
    if (entry) wantMembers(membersOf(lifted), memberPrefix(entry.since), needs);
  }

  function apply({ add }: Aggregation, lifted: unknown, time: number, keyed: Keyed): void {
    const old = keyed.get('') as Entry | undefined;
    const entry = isAlive(old, ttl, time) ? old : undefined;
    if (!old) armExpiry(time, ttl, keyed);
    else if (!entry && old.members) startSweep(memberPrefix(old.since), { clock: ttl.clock, time }, keyed);
    const since = entry?.since ?? time;
    const members = new Members(keyed, memberPrefix(since), { empty: !entry });
    const value = add(entry?.value, lifted, members);
    const written = Math.max(time, entry?.written ?? time);
    keyed.set('', { ...entry, value, written, since, ...(members.added && { members: true }) });
  }

  function emit(time: number, keyed: Keyed): void {
    const entry = keyed.get('') as Entry | undefined;
    if (entry) keyed.emit({ key: decodeKey(keyed.key), value: aggregation.result(entry.value) }, time);
  }

  const task: OperatorTask = {
    needs(input, needs) {
      if (!ordered) want(aggregation, input.value, needs);
    },
    onRow(input, keyed) {
      if (ordered) return wait(input, keyed, park(aggregation, aggregation.lift(input.value)));
      apply(aggregation, input.value, keyed.nowMs, keyed);
      keyed.defer();
    },
    onFlush: emit,
    needsForTimer(timer, needs) {
      if (isWaiting(timer)) want(...unpark(aggregation, noteOf(timer)), needs);
      else if (isSweep(timer)) wantSweep(timer, needs);
      else needs.want('');
    },
    isTooLate({ time }, keyed) {
      const entry = keyed.get('') as Entry | undefined;
      if (!ordered || entry?.restamped) return false;
      return time + ttl.ms <= (entry ? Number(entry.since) : keyed.watermark);
    },
    convert({ wraps, written }, keyed) {
      const stored = keyed.get('');
      const bare = { value: stored, since: '', ...(mayHaveMembers(aggregation) && { members: true }) };
      restamp({ ...(wraps ? bare : (stored as Entry)), restamped: true }, written, ttl, keyed);
    },
    onTimer(timer, keyed) {
      if (isSweep(timer)) return sweep(timer, keyed);
      if (isWaiting(timer)) {
        release(timer, keyed);
        apply(...unpark(aggregation, copy(noteOf(timer))), ttlTime(ttl, timer.time, keyed), keyed);
        return emit(timer.time, keyed);
      }
      const freed = expire<Entry>(timer, ttl, keyed);
      if (freed?.members) startSweep(memberPrefix(freed.since), timer, keyed);
    },
  };
  return {
    shape: shapeOf(aggregation, ttl),
    timed: ordered,
    byArrival: !ordered && isOrdered(aggregation),
    ranged: mayHaveMembers(aggregation),
    loadsKeys: aggregation.membersOf !== undefined,
    ...(ordered && { passes: 'time' }),
    emitsUpdates: true,
    addsUp: addsUp(aggregation),
    clocks: ttl === NEVER ? [] : [ttl.clock],
    ttl,
    forms: formsOf(aggregation.type),
    ...(!ordered && { fold: foldOf(aggregation) }),
    show: (subkey, entry) =>
      subkey === '' ? { value: aggregation.result((entry as Entry).value) } : undefined,
    create: () => task,
  };
}

function stateQueryOperator(aggregation: Aggregation, ttl: Ttl | undefined): Operator {
  const task: OperatorTask = {
    needs: (_, needs) => void needs.want(''),
    onRow(input, keyed) {
      const stored = ttl ? readAlive(keyed, ttl, ttlTime(ttl, input.time, keyed))?.value : keyed.get('');
      const value = stored === undefined ? undefined : aggregation.result(stored);
      keyed.emit({ row: input.value, value }, input.time);
    },
  };
  return {
    shape: shapeOf(aggregation, ttl),
    passes: 'arrival',
    ...(!ttl && { stamped: stateQueryOperator(aggregation, NEVER) }),
    create: () => task,
  };
}
