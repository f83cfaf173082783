// What a deploy does to the batch layer's own part of the checkpoint.
import type { Conversion, ProgramRecord, SourceRecord, StateRecord } from '../../contracts/program.ts';
import type { Drain, Progress } from '../../contracts/store.ts';
import { eventTimesOf, inferEventTimes, latestEventTime, matchEventTimes } from '../event-times.ts';
import { NO_TIME } from '../protocol.ts';
import { archiveRecords } from './archives.ts';
import { audienceOf } from './changes-names.ts';
import { recordOf, type Deploy, type OwnedState } from './deploy.ts';
import { codeAround } from './rewiring.ts';
import { formOf } from './shapes.ts';
import { sidesOf } from './sides.ts';
import { refillsOf, tableRecordOf } from './tables.ts';

function sourceRecords(
  { wiring, states, head, kept, reset, partitions }: Deploy,
  notices: string[],
): SourceRecord[] {
  const stored = head.txid > 0 ? (head.progress.program?.sources ?? []) : [];
  const names = wiring.plan.sources.map(({ name }) => name);
  const isState = (name: string): boolean => states.some((state) => state.name === name);
  // One that was removed leaves its `resetAt`, as rows of its may still wait when its name is used again.
  return [...new Set([...names, ...stored.map(({ name }) => name)])].map((name) => {
    const before = stored.find((source) => source.name === name);
    const resetAt = reset.includes(name) ? head.txid : before?.resetAt;
    const present = eventTimesOf(wiring, name);
    const match = before && kept.has(name) ? matchEventTimes(before.clocks, present, isState) : undefined;
    if (match && match.unclear.length > 0) {
      notices.push(
        `Some eventTime steps of "${name}" cannot be told apart any more, so they start without their partitions' ` +
          'watermarks. Each holds time back until its next row.',
      );
    }
    const clocks =
      match?.clocks ?? (kept.has(name) ? inferEventTimes(wiring, name, head.progress, partitions) : present);
    return { name, clocks, ...(resetAt && { resetAt }) };
  });
}

function stateRecords(deploy: Deploy): StateRecord[] {
  const { wiring, states, head, kept } = deploy;
  const present = states.map((state): StateRecord => {
    const { name, step, operator } = state;
    const around = codeAround(wiring, state);
    const sides = operator.takesChanges ? undefined : sidesOf(wiring.outline, step);
    return {
      name,
      used: true,
      feeds: wiring.outline.namesBelow(
        wiring.plan.steps.flatMap((one) => (one.name === name ? one.nodes : [])),
      ),
      ...(sides && { sides }),
      ...tableRecordOf(deploy, state),
      ...(around && around.before.length + around.after.length > 0 && { around }),
      ...(operator.timed && { timed: true }),
      ...(operator.ttl && { ttlMs: operator.ttl.ms }),
      ...(formOf(operator, kept.get(name)) !== 'bare' && operator.stamped && { stamped: true }),
    };
  });
  present.push(...archiveRecords(wiring.plan));
  const unused = (head.progress.program?.states ?? []).filter(
    ({ name }) => kept.has(name) && !present.some((state) => state.name === name),
  );
  return [
    ...present,
    ...unused.map((record) => ({
      ...record,
      used: false,
      ...(record.consumers && audienceOf(deploy, record)),
    })),
  ];
}

/** What a state's changed ttl asks for. `next` has the new program's record. */
function conversionsOf(
  deploy: Deploy,
  { name, operator }: OwnedState,
  next: Progress,
  notices: string[],
): Conversion[] {
  const { wiring, kept, partitions } = deploy;
  const { ttl } = operator;
  if (!kept.has(name)) return [];
  const form = formOf(operator, kept.get(name));
  const conversions: Conversion[] = [];
  if (ttl && ttl.clock !== form) {
    const latest = latestEventTime(wiring, name, next, partitions);
    const written = ttl.clock === 'wall' ? 'now' : latest === NO_TIME ? 'first watermark' : latest;
    conversions.push({ of: 'keys', name, from: '', wraps: form === 'bare', written });
    notices.push(`The ttl of "${name}" is new. For the keys that it holds, it counts from now.`);
  } else if (ttl && ttl.ms < (recordOf(deploy, name)?.ttlMs ?? 0)) {
    conversions.push({ of: 'keys', name, from: '', wraps: false });
  }
  if ((form === 'event' || form === 'wall') && form !== ttl?.clock) {
    conversions.push({ of: 'timers', name });
    if (!ttl) notices.push(`"${name}" no longer has a ttl. The keys that it holds stay.`);
  }
  return conversions;
}

/** An unfinished drain goes on for the states that it had left and that are still the same ones. */
function drainOf({ head, states, kept }: Deploy, isAltered: boolean): Drain | null {
  const { drain } = head.progress;
  if (!drain) return null;
  const names = states.map(({ name }) => name);
  const fromReached = (order: string[]): string[] => order.slice(Math.max(0, order.indexOf(drain.name)));
  // A drain without the list went by its program's order, which is most likely this one's or the catalog's.
  const left = drain.left ?? [...new Set([...fromReached(names), ...fromReached([...kept.keys()])])];
  const isPartial = isAltered || names.some((name) => !kept.has(name));
  return {
    ...drain,
    left: left.filter((name) => kept.has(name) && names.includes(name)),
    ...(isPartial && { partial: true }),
  };
}

export function nextProgress(deploy: Deploy, notices: string[]): Progress {
  const { head, states, kept, reset } = deploy;
  const {
    watermarks,
    drained,
    forgotten,
    renamed,
    expiredTo = [],
    keyTypes = [],
    conversions: pending = [],
  } = head.progress;
  const program: ProgramRecord = {
    sources: sourceRecords(deploy, notices),
    states: stateRecords(deploy),
    links: deploy.wiring.outline.links,
  };
  const added = states.flatMap((state) =>
    conversionsOf(deploy, state, { ...head.progress, program }, notices),
  );
  // A bolt has a watermark whatever its ttl. Another state's came with the ttl, and goes with it.
  const losesWatermark = (name: string): boolean =>
    added.some((one) => one.name === name && one.of === 'timers') &&
    !states.find((state) => state.name === name)!.operator.hasUserTimers;
  const isAltered = reset.length > 0 || states.some(({ name }) => recordOf(deploy, name)?.used === false);
  const conversions = [...pending.filter(({ name }) => kept.has(name)), ...added];
  const advanced = head.progress.advanced?.filter(([source]) => kept.has(source));
  const refills = refillsOf(deploy, program.states, notices);
  return {
    watermarks: watermarks.filter(([name]) => !losesWatermark(name)),
    expiredTo: expiredTo.filter(([name]) => kept.has(name) && !losesWatermark(name)),
    ...(advanced && { advanced }),
    drain: drainOf(deploy, isAltered),
    drained: drained && !isAltered,
    program,
    ...(conversions.length > 0 && { conversions }),
    ...(refills.length > 0 && { refills }),
    ...(forgotten && { forgotten: forgotten.filter((name) => kept.has(name)) }),
    ...(renamed && { renamed }),
    keyTypes: keyTypes.filter(([name]) => kept.has(name)),
  };
}
