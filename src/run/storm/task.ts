// The entry of a task on Storm. The bundle calls it before any of the user's code is loaded.
import { readFileSync } from 'node:fs';
import { refuse } from '../../base/errors.ts';
import { COORDINATOR } from '../../batch/wiring.ts';
import type { Topology } from '../../core/topology.ts';
import { layoutOf } from '../../engine/layout.ts';
import { serveStorm, type Hosted } from '../../hosts/storm/host.ts';
import { useFlags } from '../../io/flags.ts';
import { openScratch } from '../../io/scratch-file.ts';
import { systemClock } from '../../io/system-clock.ts';
import type { Pipeline } from '../../pipeline/index.ts';
import { joinStore } from '../../stores/open-store.ts';
import { closeSources } from '../pipeline/load-pipeline.ts';
import { SharedCheckpoints } from '../topology/shared-checkpoints.ts';
import { assemble, SETTINGS_FILE, type TaskSettings } from './program.ts';
import { listenerOf } from './reports.ts';

/** `load` gives the default export of the user's module. */
export function runStormTask(load: () => Promise<unknown>): void {
  useFlags();
  serveStorm(async (task): Promise<Hosted> => {
    const { options, owner, fingerprint } = JSON.parse(readFileSync(SETTINGS_FILE, 'utf8')) as TaskSettings;
    const assembly = assemble((await load()) as Pipeline | Topology, options);
    const { plan, config } = assembly;
    if (assembly.fingerprint !== fingerprint) {
      refuse(
        'BAD_PLAN',
        'The program builds something else here than where it was submitted. It must not depend on the machine ' +
          'or its environment: give it values with --arg.',
      );
    }
    const retry = { onRetry: (message: string) => task.reporter.error(`Retrying: ${message}`) };
    if (!plan) {
      const topology = assembly.build();
      if (!assembly.stateful) return { topology, config, close: async () => {} };
      const checkpoints = new SharedCheckpoints(options.state!, owner, layoutOf(topology, config), retry);
      return { topology, config, checkpoints, close: () => checkpoints.close() };
    }

    const store = await joinStore(options.state!, retry);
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
        openScratch,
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
