// Watches share their thread with an application, and promises alone would never let it run.

const TURN_MS = 5;

let turn: { readonly untilMs: number; readonly over: Promise<void> } | undefined;

/** Something to await, once all watches together have had their time in this turn of the event loop. */
export function overdue(): Promise<void> | undefined {
  turn ??= {
    untilMs: performance.now() + TURN_MS,
    over: new Promise((resolve) => setImmediate(() => resolve((turn = undefined)))),
  };
  return performance.now() > turn.untilMs ? turn.over : undefined;
}
