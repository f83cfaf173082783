// One call of a stateful bolt, as docs/reference/stateful-bolts.md has it.
import { boltFactory, compile } from '../code.mjs';
import { alive, dueAt, remove, write } from './state.mjs';

/** Calls `execute` for a row, or `onTimer` for the timer that `fired`, and gives the rows that it emits. */
export function callBolt(step, key, time, { row, fired }) {
  const { node, state, nowMs, hasTime } = step;
  const effects = [];
  const emitted = [];
  const unset = (clock, at) =>
    remove(
      state.timers,
      (timer) => !timer.item && timer.key === key && timer.clock === clock && timer.time === at,
    );
  const lastWall = fired?.clock === 'wall' ? fired.time : fired?.lastWall;

  function setTimer(at, clock) {
    const earliest =
      clock === 'wall' ? (lastWall ?? -Infinity) + 1 : time + (fired?.clock === 'event' ? 1 : 0);
    const timer = { clock, time: Math.max(at, earliest), key, setAt: hasTime ? time : undefined, lastWall };
    unset(clock, timer.time);
    state.timers.push(timer);
    if (!fired) step.owes(clock, dueAt(timer));
  }

  let value = alive(step, key, time)?.value;
  const call = {
    key,
    time: hasTime ? time : nowMs,
    now: nowMs,
    clock: fired?.clock,
    state: {
      get: () => value,
      set(next) {
        value = next;
        effects.push(() => write(step, key, time, { value: next }));
      },
      delete() {
        value = undefined;
        effects.push(() => state.values.delete(key));
      },
    },
    timers: {
      set: (at, { clock }) => effects.push(() => setTimer(at, clock)),
      delete: (at, { clock }) => effects.push(() => unset(clock, at)),
    },
    emit: (out) => emitted.push({ ...out }),
  };
  const bolt = compile(boltFactory(node))();
  if (fired) bolt.onTimer(fired.time, call);
  else bolt.execute({ ...row }, call);
  // Only now, since a call that throws leaves no trace.
  for (const effect of effects) effect();
  return emitted;
}
