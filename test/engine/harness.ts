import { resolveConfig } from '../../src/core/config.ts';
import { layoutOf } from '../../src/engine/layout.ts';
import { Worker } from '../../src/engine/worker.ts';

export function seeded(seed: number) {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let t = Math.imul(seed ^ (seed >>> 15), seed | 1);
    t ^= t + Math.imul(t ^ (t >>> 7), t | 61);
    return ((t ^ (t >>> 14)) >>> 0) / 2 ** 32;
  };
}

/** Time that moves only in `advance`. */
export function virtualClock() {
  let now = 0;
  const timers = new Set<{ at: number; callback: () => void }>();
  const settle = () => new Promise((resolve) => setImmediate(resolve));
  const clock = {
    timers,
    now: () => now,
    steadyMs: () => now,
    setTimer(delayMs, callback) {
      const timer = { at: now + delayMs, callback };
      timers.add(timer);
      return () => void timers.delete(timer);
    },
    sleep: (ms) => new Promise<void>((resolve) => clock.setTimer(ms, resolve)),
    async advance(ms = 0) {
      const end = now + ms;
      for (await settle(); ; await settle()) {
        let next;
        for (const timer of timers) if (timer.at <= end && (!next || timer.at < next.at)) next = timer;
        if (!next) break;
        timers.delete(next);
        now = next.at;
        next.callback();
      }
      now = end;
    },
  };
  return clock;
}

/**
 * Runs a topology in virtual time, on one worker. With `delayOf`, each task has a worker of its own, and that
 * function gives each message's delay, or undefined to lose it.
 */
export function run(builder, config = {}, options: any = {}) {
  const { clock = virtualClock(), seed = 1, delayOf, checkpoints } = options;
  const topology = builder.createTopology();
  const resolved = resolveConfig(config);
  const ids = layoutOf(topology, resolved).tasks.map(({ taskId }) => taskId);
  const crashes: any[] = [];
  const reports: any[] = [];
  const random = seeded(seed);
  const workers = (delayOf ? ids.map((id) => [id]) : [ids]).map(
    (taskIds) =>
      new Worker({
        topology,
        config: resolved,
        taskIds,
        clock,
        random,
        checkpoints,
        transport: {
          send(message) {
            const delay = delayOf(message, random);
            if (delay !== undefined) clock.setTimer(delay, () => workers[message.to - 1].receive(message));
          },
        },
        onCrash: (error) => crashes.push(error),
        onReport: (report) => reports.push(report),
      }),
  );
  for (const worker of workers) worker.start();
  return { clock, workers, worker: workers[0], crashes, reports };
}

/** A spout that emits `{ n }` for 0 to count - 1 with n as its id, and logs each outcome with its time. */
export function numbers(count: number, { resend = false } = {}) {
  const queue = Array.from({ length: count }, (_, n) => n);
  const log: [outcome: string, id: number, timeMs: number][] = [];
  const ids = (outcome) =>
    log
      .filter(([kind]) => kind === outcome)
      .map(([, id]) => id)
      .sort((a, b) => a - b);
  const factory = () => ({
    outputs: { default: ['n'] },
    open(context, collector) {
      Object.assign(this, { context, collector });
    },
    nextTuple() {
      if (queue.length > 0) this.collector.emit({ n: queue[0] }, { messageId: queue.shift() });
    },
    ack(id) {
      log.push(['ack', id, this.context.clock.now()]);
    },
    fail(id) {
      log.push(['fail', id, this.context.clock.now()]);
      if (resend) queue.push(id);
    },
  });
  return { factory, log, queue, acked: () => ids('ack'), failed: () => ids('fail') };
}

export const range = (count: number) => Array.from({ length: count }, (_, n) => n);

export const forward = () => ({
  outputs: { default: ['n'] },
  execute: (tuple, collector) => collector.emit(tuple.values),
});
