// What a batch does to the batch layer's own part of the checkpoint.
import type { Conversion } from '../../contracts/program.ts';
import type { Drain, Horizon, Progress } from '../../contracts/store.ts';
import { NO_TIME, type Batch, type Report } from '../protocol.ts';
import type { Wiring } from '../wiring.ts';

export function laterHorizon(a: Horizon, b: Partial<Horizon>): Horizon {
  const later = (x: number | null, y: number | null = null): number | null =>
    x === null || y === null ? (x ?? y) : Math.max(x, y);
  return { event: later(a.event, b.event), wall: later(a.wall, b.wall) };
}

export const NO_HORIZON: Horizon = { event: null, wall: null };

interface Advance {
  readonly progress: Progress;
  /** It must be stored even if nothing else has changed. */
  readonly moved: boolean;
  /** The batch has left work undone. */
  readonly due: boolean;
}

/** While nothing fires, `advanceAfter` is committed in steps of this length. A restart loses less than one. */
const ADVANCE_STEP_MS = 5000;

export const isAdvancing = ({ mode }: Batch): boolean =>
  mode.kind === 'read' && mode.advances.some(({ floor, to }) => to > floor);

function advancedAfter(
  { advanced: before = [] }: Progress,
  { mode }: Batch,
  reports: readonly Report[],
): { advanced: NonNullable<Progress['advanced']>; isFar: boolean } {
  const advanced = [...before];
  const foundNothing = !reports.some(({ rows, more }) => rows || more);
  let isFar = false;
  for (const { source, place, floor, to } of mode.kind === 'read' ? mode.advances : []) {
    const at = advanced.findIndex((one) => one[0] === source && one[1] === place);
    const [stored, time] = [advanced[at]?.[2] ?? NO_TIME, foundNothing ? to : floor];
    if (time <= stored) continue;
    isFar ||= time - stored >= ADVANCE_STEP_MS;
    advanced[at < 0 ? advanced.length : at] = [source, place, time];
  }
  return { advanced, isFar };
}

export function advance(wiring: Wiring, before: Progress, batch: Batch, reports: readonly Report[]): Advance {
  const { mode } = batch;
  const { advanced, isFar } = advancedAfter(before, batch, reports);
  const watermarks = new Map(before.watermarks);
  const expiredTo = new Map(before.expiredTo);
  const keyTypes = new Map(before.keyTypes);
  let moved = isFar;
  let armed = NO_HORIZON;
  for (const { watermark, horizon, keyTypes: sent } of reports) {
    for (const [name, types] of sent) keyTypes.set(name, types | (keyTypes.get(name) ?? 0));
    if (horizon) armed = laterHorizon(armed, horizon);
    if (!watermark) continue;
    const [name, time, expired] = watermark;
    const followsClock = wiring.clockDriven.has(name) || (isAdvancing(batch) && wiring.advancing.has(name));
    moved ||= watermarks.get(name) !== time && !followsClock;
    watermarks.set(name, time);
    if (expired < time) expiredTo.set(name, expired === NO_TIME ? null : expired);
    else expiredTo.delete(name);
  }
  const due = reports.some((report) => report.due);
  const forgets = reports.some((report) => report.forgets);
  const forgotten = new Set([
    ...(before.forgotten ?? []),
    ...reports.flatMap((report) => report.forgot ?? []),
  ]);
  moved ||= forgets !== (before.forgets ?? false);
  const isQuiet =
    armed.event === null && armed.wall === null && !reports.some((one) => one.rows || one.retried);
  const progress = {
    ...before,
    watermarks: [...watermarks],
    expiredTo: [...expiredTo],
    ...(keyTypes.size > 0 && { keyTypes: [...keyTypes] }),
    ...((forgets || before.forgets) && { forgets }),
    ...(forgotten.size > 0 && { forgotten: [...forgotten] }),
    ...(advanced.length > 0 && { advanced }),
    drained: before.drained && isQuiet,
  };
  if (mode.kind === 'refill') return { progress: { ...progress, refills: [] }, moved: true, due };
  if (mode.kind === 'migrate') return { progress: { ...progress, migrations: [] }, moved: true, due };
  if (mode.kind === 'convert') {
    const from = reports.find((report) => report.convertFrom !== undefined)?.convertFrom;
    const conversions = afterConverting(before.conversions!, mode.conversion, due, from);
    return { progress: { ...progress, conversions }, moved: true, due };
  }
  if (mode.kind !== 'drain') return { progress, moved, due };
  if (!mode.drain) return { progress: afterDrain(wiring, progress), moved: true, due };
  return afterDraining(progress, mode.drain, armed, due);
}

function afterConverting(
  all: readonly Conversion[],
  given: Conversion,
  due: boolean,
  from?: string,
): Conversion[] {
  const place = all.findIndex(({ name, of }) => name === given.name && of === given.of);
  return due
    ? all.with(place, given.of === 'keys' ? { ...given, from: from! } : given)
    : all.toSpliced(place, 1);
}

/** A state that is finished leaves the list in the same commit, so that a new attempt does not commit it again. */
function afterDraining(progress: Progress, given: Drain, armed: Horizon, unfired: boolean): Advance {
  const horizon = laterHorizon(given.horizon, armed);
  const due = unfired || horizon.event !== given.horizon.event || horizon.wall !== given.horizon.wall;
  const left = given.left!.filter((name) => due || name !== given.name);
  return { progress: { ...progress, drain: { ...given, horizon, left }, drained: false }, moved: true, due };
}

/** Where the drain ran the wall clock ahead, it put off expiry. Those keys get their timers back. */
function afterDrain({ plan }: Wiring, progress: Progress): Progress {
  const { horizon, partial } = progress.drain!;
  const putOff = plan.steps
    .filter(
      ({ operator }) => horizon.wall !== null && operator.hasUserTimers && operator.ttl?.clock === 'wall',
    )
    .map(({ name }): Conversion => ({ of: 'keys', name, from: '', wraps: false }));
  return {
    ...progress,
    drain: null,
    drained: !partial,
    ...(putOff.length > 0 && { conversions: [...(progress.conversions ?? []), ...putOff] }),
  };
}
