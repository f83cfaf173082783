// Sessions, stored by their end so that one short range finds those that a row touches.
//
// Accumulators merge as rows arrive. Those that cannot (reducer, countDistinct) get each row once the watermark
// is past it. Its session can then no longer grow backwards, so two such accumulators never meet.
import { formatDuration, type Duration } from '../base/duration.ts';
import { assert } from '../base/errors.ts';
import { snapshot } from '../base/snapshot.ts';
import { decodeKey } from '../base/key.ts';
import {
  type Keyed,
  type Operator,
  type OperatorTask,
  Phase,
  type Reads,
  type Timer,
} from '../contracts/operator.ts';
import { addsUp, type Aggregation, foldOf, isOrdered, objectOf, park, unpark } from './aggregation.ts';
import { floorTo } from './calendar.ts';
import { checkDuration, checkNoMore } from './checks.ts';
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
import { copy, timeText } from './subkeys.ts';
import { isWaiting, noteOf, release, wait } from './waiting.ts';
import { windowShape, toWindowKind, type SessionSpec, type TimeWindow } from './window-kinds.ts';
import type { WindowOutput, WindowResult } from './window-output.ts';

/** A key's rows that are less than `gap` apart share a window, which ends `gap` after the last of them. */
export function session(gap: Duration, ...nothing: []): TimeWindow {
  checkNoMore(nothing, 'session(gap)');
  const gapMs = checkDuration(gap, 'The gap of session', 1);
  return toWindowKind({ type: 'session', label: `session(${formatDuration(gapMs)})`, gapMs });
}

/** Stored under `s` and its end. */
interface Session {
  start: number;
  end: number;
  value?: unknown;
  members?: true;
}

/** Sessions are at least a gap long, and rows folded together reach less than two. */
const TOUCHED_MAX = 3;

function subkeyOf(end: number): string {
  return `s${timeText(end)}`;
}

function timerOf({ end }: Session): Timer {
  return { clock: 'event', time: end, phase: Phase.At, id: subkeyOf(end), isNew: true };
}

function endingAfter(time: number, limit: number): [from: string, to: string, limit: number] {
  return [subkeyOf(time + 1), 't', limit];
}

/** The open session that holds a time, and its subkey. */
function sessionAt(time: number, reads: Reads): [subkey: string, Session] | undefined {
  const [found] = reads.range(...endingAfter(time, 1)) as [string, Session][];
  return found && found[1].start <= time ? found : undefined;
}

function split(aggregation: Aggregation): { merging?: Aggregation; waiting?: Aggregation } {
  if (!aggregation.fields) return aggregation.merge ? { merging: aggregation } : { waiting: aggregation };
  const fields = [...aggregation.fields];
  const waiting = fields.filter(([, part]) => !part.merge);
  return {
    merging: objectOf(fields.filter(([, part]) => part.merge)),
    ...(waiting.length > 0 && { waiting: objectOf(waiting) }),
  };
}

export function sessionOperator(spec: SessionSpec, aggregation: Aggregation, output: WindowOutput): Operator {
  const { gapMs } = spec;
  const { live } = output;
  const { merging, waiting } = split(aggregation);

  function resultOf({ start, end, value }: Session, keyed: Keyed): WindowResult<unknown, unknown> {
    return { key: decodeKey(keyed.key), start, end, value: aggregation.result(value) };
  }

  function store(session: Session, keyed: Keyed): void {
    const subkey = subkeyOf(session.end);
    keyed.set(subkey, session);
    if (live) keyed.defer(subkey);
  }

  function absorb(time: number, lastTime: number, keyed: Keyed): Session {
    const end = lastTime + gapMs;
    const session: Session = { start: time, end };
    for (const [subkey, old] of keyed.range(...endingAfter(time, TOUCHED_MAX)) as [string, Session][]) {
      if (old.start >= end) break;
      session.start = Math.min(session.start, old.start);
      if (old.start > session.start) live?.merged(decodeKey(keyed.key), old.start, keyed);
      session.end = Math.max(session.end, old.end);
      if (old.members) session.members = true;
      if (old.value !== undefined) {
        session.value = session.value === undefined ? old.value : merging!.merge!(session.value, old.value);
      }
      if (old.end >= end) return session;
      keyed.set(subkey, undefined);
      keyed.deleteTimer(timerOf(old));
    }
    keyed.setTimer(timerOf(session));
    return session;
  }

  function addWaiting(timer: Timer, keyed: Keyed): void {
    release(timer, keyed);
    const found = sessionAt(timer.time, keyed);
    assert(found, 'a waiting row has a session');
    const [, session] = found;
    const [part, lifted] = unpark(aggregation, copy(noteOf(timer)));
    const members = new Members(keyed, memberPrefix(session.start));
    session.value = part.add(session.value, lifted, members);
    if (members.added) session.members = true;
    store(session, keyed);
  }

  const task: OperatorTask = {
    needs: (input, needs) => void needs.wantRange(...endingAfter(input.time, TOUCHED_MAX)),
    onRow(input, keyed) {
      if (waiting) wait(input, keyed, park(waiting, waiting.lift(snapshot(input.value))));
      const session = absorb(input.time, input.lastTime, keyed);
      if (merging) {
        session.value = merging.add(
          session.value,
          waiting ? merging.lift(input.value) : input.value,
          NO_MEMBERS,
        );
      }
      store(session, keyed);
    },
    needsForTimer(timer, needs) {
      if (isSweep(timer)) return wantSweep(timer, needs);
      if (!isWaiting(timer)) return void needs.want(timer.id);
      if (!needs.wantRange(...endingAfter(timer.time, 1))) return;
      const found = sessionAt(timer.time, needs);
      const [{ membersOf }, lifted] = unpark(aggregation, noteOf(timer));
      if (found && membersOf) wantMembers(membersOf(lifted), memberPrefix(found[1].start), needs);
    },
    isTooLate: (timer, keyed) => !sessionAt(timer.time, keyed),
    onTimer(timer, keyed) {
      if (isSweep(timer)) return sweep(timer, keyed);
      if (isWaiting(timer)) return addWaiting(timer, keyed);
      const session = keyed.get(timer.id) as Session;
      keyed.set(timer.id, undefined);
      output.closed(resultOf(session, keyed), keyed);
      if (session.members)
        startSweep(memberPrefix(session.start), { clock: 'event', time: session.end - 1 }, keyed);
    },
    ...(live && {
      onFlush(_, keyed, subkey) {
        const session = keyed.get(subkey) as Session | undefined;
        if (session) live.changed(resultOf(session, keyed), keyed);
      },
    }),
  };
  return {
    shape: windowShape(spec, aggregation),
    timed: true,
    byArrival: merging !== undefined && isOrdered(merging),
    addsUp: addsUp(aggregation),
    ranged: true,
    loadsKeys: true,
    clocks: ['event'],
    // Rows within one gap of each other are in one session, whatever else arrives.
    ...(!waiting && { fold: foldOf(aggregation, (time) => floorTo(time, gapMs)) }),
    show(subkey, stored) {
      if (subkey[0] !== 's') return undefined;
      const { start, end, value } = stored as Session;
      return { value: aggregation.result(value), start, end };
    },
    create: () => task,
  };
}
