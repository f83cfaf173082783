// Runs in one process may be given the same source or sink. None of them closes it under another.
import { refuse } from '../../base/errors.ts';
import type { Notice } from '../../base/notices.ts';
import { soleOf } from '../../connectors/sole.ts';
import type { Plan } from '../../contracts/plan.ts';
import { takesParts } from '../../contracts/sink-parts.ts';
import type { Sink } from '../../contracts/sink.ts';
import { closeSources } from './load-pipeline.ts';

/** By connector, those who are using it. */
const users = new WeakMap<object, Set<object>>();

function usersOf(connector: object): Set<object> {
  const key = soleOf(connector) ?? connector;
  if (!users.has(key)) users.set(key, new Set());
  return users.get(key)!;
}

const isShared = (connector: object, user: object): boolean =>
  [...usersOf(connector)].some((other) => other !== user);

/**
 * Counts a run among the users of its sources, or refuses it and touches none. Gives a function that ends the use,
 * and closes the sources that no other run has.
 */
export function useSources(plan: Plan): (notice: Notice) => Promise<void> {
  const run = {};
  for (const { name, source } of plan.sources) {
    const sole = soleOf(source);
    if (!sole || !isShared(source, run)) continue;
    refuse(
      'SOURCE_IN_USE',
      `The source "${name}" of "${plan.name}" is a ${sole.maker} that another run is using, and two runs would ` +
        `split its rows between them. Await the stop() of that run first, or give this one a ${sole.maker} of its own.`,
    );
  }
  for (const { source } of plan.sources) usersOf(source).add(run);
  return async (notice) => {
    const last = plan.sources.filter(({ source }) => !isShared(source, run));
    for (const planned of plan.sources) if (!last.includes(planned)) usersOf(planned.source).delete(run);
    await closeSources({ ...plan, sources: last }, notice);
    for (const { source } of last) usersOf(source).delete(run);
  };
}

/** The plan, with sinks that are closed by the last run to have them open. */
export function sharingSinks(plan: Plan): Plan {
  return { ...plan, sinks: plan.sinks.map((planned) => ({ ...planned, sink: sharing(planned.sink) })) };
}

function sharing(sink: Sink<unknown>): Sink<unknown> {
  let broken = false;
  const watched = async (write: () => unknown): Promise<unknown> => {
    try {
      return await write();
    } catch (error) {
      broken = true;
      throw error;
    }
  };
  const use: Sink<unknown> = {
    kind: sink.kind,
    open(context) {
      usersOf(sink).add(use);
      broken = false;
      return sink.open?.(context);
    },
    write: (rows, delivery, context) => watched(() => sink.write(rows, delivery, context)),
    ...(takesParts(sink) && {
      writeParts: (parts, delivery, context) => watched(() => sink.writeParts(parts, delivery, context)),
    }),
    ...(sink.flush && { flush: (context) => watched(() => sink.flush!(context)) }),
    close() {
      usersOf(sink).delete(use);
      // After a failed write, a sink relies on being closed and opened again to mend itself.
      return broken || !isShared(sink, use) ? sink.close?.() : undefined;
    },
  };
  return use;
}
