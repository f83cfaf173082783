// The entry of a task on Storm. The bundle calls it before any of the user's code is loaded.
import { readFileSync } from 'node:fs';
import { COORDINATOR } from '../batch/wiring.ts';
import type { RunEvent } from '../contracts/events.ts';
import type { Plan } from '../contracts/plan.ts';
import type { Store } from '../contracts/store.ts';
import { LeisterError } from '../core/errors.ts';
import type { Topology } from '../core/topology.ts';
import { layoutOf } from '../engine/layout.ts';
import { systemClock } from '../hosts/local/clock.ts';
import { serveStorm, textOf, type Hosted, type StormTask } from '../hosts/storm/host.ts';
import type { Pipeline } from '../pipeline/index.ts';
import { joinStore } from './open-store.ts';
import { closeSources } from './pipeline-module.ts';
import { SharedCheckpoints } from './shared-checkpoints.ts';
import { assemble, SETTINGS_FILE, type TaskSettings } from './storm-program.ts';
import { unfinishedOf } from './summary.ts';

const NOTICES_REMEMBERED = 1000;

/** `load` gives the default export of the user's module. */
export function runStormTask(load: () => Promise<unknown>): void {
  serveStorm(async (task): Promise<Hosted> => {
    const { options, owner, fingerprint } = JSON.parse(readFileSync(SETTINGS_FILE, 'utf8')) as TaskSettings;
    const assembly = assemble((await load()) as Pipeline | Topology, options);
    const { plan, config } = assembly;
    if (assembly.fingerprint !== fingerprint) {
      throw new LeisterError(
        'BAD_PLAN',
        'The program builds something else here than where it was submitted. It must not depend on the machine ' +
          'or its environment: give it values with --arg.',
      );
    }
    const patience = { onRetry: (message: string) => task.reporter.error(`Retrying: ${message}`) };
    if (!plan) {
      const topology = assembly.build();
      if (!assembly.stateful) return { topology, config, close: async () => {} };
      const checkpoints = new SharedCheckpoints(options.state!, owner, layoutOf(topology, config), patience);
      return { topology, config, checkpoints, close: () => checkpoints.close() };
    }

    const store = await joinStore(options.state!, patience);
    const notify = listenerOf(task, plan, store);
    if (task.componentId === COORDINATOR) for (const { source } of plan.sources) source.open?.();
    // Storm has no stop to ask for: it deactivates the spout, and later ends the process.
    const stopSignal = new AbortController().signal;
    return {
      topology: assembly.build({
        store,
        clock: systemClock,
        random: Math.random,
        notify,
        stopSignal,
        cluster: { owner },
      }),
      config,
      async close() {
        await closeSources(plan, (message) => notify({ kind: 'notice', message }));
        await store.close();
      },
    };
  });
}

function listenerOf(task: StormTask, plan: Plan, store: Store): (event: RunEvent) => void {
  const { reporter } = task;
  const said = new Set<string>();
  return (event) => {
    switch (event.kind) {
      case 'notice':
        if (said.size >= NOTICES_REMEMBERED) said.clear();
        if (!said.has(event.message)) reporter.log('warn', event.message);
        return void said.add(event.message);
      case 'recovered':
        return reporter.log('info', `Attempt ${event.attempt} starts after txid ${event.txid}.`);
      case 'retrying':
        return reporter.error(`Retrying: ${event.message}`);
      case 'fatal':
        return task.end({ kind: 'stopped', message: textOf(event.error) });
      case 'finished':
        return void summarise(plan, store)
          .catch(() => 'The input is at its end.')
          .then((message) => task.end({ kind: 'finished', message }));
    }
  };
}

async function summarise(plan: Plan, store: Store): Promise<string> {
  const { txid, rows } = await store.head();
  const { deadLetters } = await store.counts();
  const { openWindows, waitingRows } = await unfinishedOf(plan, store, []);
  const left = [
    ...openWindows.map(({ name, windows }) => `${windows} open window(s) in "${name}"`),
    ...waitingRows.map(({ name, rows }) => `${rows} waiting row(s) in "${name}"`),
  ];
  return (
    `The input is at its end: txid ${txid}, ${rows} row(s) in all, ${deadLetters} dead letter(s).` +
    (left.length > 0 ? ` It leaves ${left.join(' and ')}, which --drain would release.` : '')
  );
}
