// Time in a rebuild ends where the state has it. Further on, a sink would miss windows that fire in scratch space, and
// short of it, a sink would get windows again.
import type { EventTimeNode } from '../../contracts/plan.ts';
import type { Progress } from '../../contracts/store.ts';
import { recordOf, type Deploy } from '../deploy/deploy.ts';
import { computedStates, firstTimer } from '../deploy/rebuild-limits.ts';
import type { RebuildScope } from '../deploy/rebuild-scope.ts';
import { advancedTo } from '../event-times.ts';
import { dueAt } from '../keyed/state/timer-queue.ts';
import { NO_TIME, type Bounds, type Ceiling } from '../protocol.ts';
import { pagesOf } from './letters.ts';

/** `next` is the progress after the deploy. */
export async function boundsOf(deploy: Deploy, scope: RebuildScope, next: Progress): Promise<Bounds> {
  const { wiring, head, store } = deploy;
  const states = computedStates(deploy, scope);
  const stored = storedTimesOf(deploy, scope);
  const clocks = wiring.outline.places.flatMap(({ node, root }) =>
    node.kind === 'eventTime' ? { node, source: root, states: wiring.statesUnder(node) } : [],
  );
  const storedUnder = (node: EventTimeNode): Ceiling[] =>
    wiring.statesUnder(node).flatMap((name) => stored.get(name) ?? []);
  const floorOf = ({ node, source }: (typeof clocks)[number]): number =>
    Math.max(advancedTo(next, source, node), ...storedUnder(node).map(({ watermark }) => watermark));
  // A partition that is still empty holds time back, and is not read again. A state under only that clock shows it.
  const isShown = (clock: (typeof clocks)[number]): boolean =>
    clock.states.some(
      (name) =>
        stored.has(name) &&
        clocks.every((other) => other.node.call === clock.node.call || !other.states.includes(name)),
    );

  const timed = states.filter(({ name }) => clocks.some((clock) => clock.states.includes(name)));
  const ceilings = new Map<string, Ceiling>();
  for (const { name } of states) {
    const own = clocks.filter((clock) => clock.states.includes(name));
    const upstream = timed.flatMap((other) =>
      wiring.outline.namesBelow(other.nodes).includes(name)
        ? (ceilings.get(other.name)?.watermark ?? [])
        : [],
    );
    const drained = own
      .flatMap(({ node }) => storedUnder(node))
      .filter((one) => one.expiredTo < one.watermark);
    // A new state goes no further than those beside it and before it.
    ceilings.set(
      name,
      stored.get(name) ?? {
        watermark: Math.min(...own.filter(isShown).map(floorOf), ...upstream),
        expiredTo: Math.min(...drained.map(({ expiredTo }) => expiredTo)),
      },
    );
  }

  // Just the wall timers that had fired are to fire.
  let nowMs = head.last?.timeMs ?? Infinity;
  for (const { name } of states) {
    const timer = await firstTimer(store, name, 'wall');
    if (timer) nowMs = Math.min(nowMs, dueAt(timer) - 1);
  }
  const advances = clocks.flatMap((clock, place) =>
    scope.sources.includes(clock.source)
      ? { node: clock.node.id, source: clock.source, place, floor: NO_TIME, to: floorOf(clock) }
      : [],
  );
  const future = new Map<string, string[]>();
  for await (const page of pagesOf(store)) {
    for (const { origin, cause } of page.filter(({ reason }) => reason === 'future'))
      future.set(origin, [...(future.get(origin) ?? []), cause]);
  }
  return { ceilings, advances, future, nowMs: Math.floor(nowMs) };
}

/** The times of the states that stay, and of those that are replaced and were in use with an event time. */
function storedTimesOf(deploy: Deploy, { replaced }: RebuildScope): Map<string, Ceiling> {
  const { watermarks, expiredTo = [], program } = deploy.head.progress;
  const hadTime = (name: string): boolean =>
    (program?.states.find((state) => state.name === name)?.used ?? !program) &&
    (watermarks.some(([state]) => state === name) ||
      (program?.sources ?? []).some(({ clocks }) =>
        clocks.some(({ slot, feeds }) => slot !== null && feeds.includes(name)),
      ));
  const times = deploy.states.flatMap(({ name, step }): [string, Ceiling][] => {
    const counts = replaced.includes(name)
      ? hadTime(name)
      : deploy.kept.has(name) && recordOf(deploy, name)?.used !== false;
    if (!counts || !deploy.wiring.keepsWatermark(step)) return [];
    const watermark = new Map(watermarks).get(name) ?? NO_TIME;
    return [[name, { watermark, expiredTo: new Map([...watermarks, ...expiredTo]).get(name) ?? NO_TIME }]];
  });
  return new Map(times);
}
