// The commands for topologies that are on a cluster.
import { refuse } from '../../base/errors.ts';
import type { Nimbus, TopologySummary } from '../../hosts/storm/nimbus/nimbus.ts';
import { field, printRows, type Column } from '../format.ts';
import { sayIfShort, waitOnNimbus, withNimbus, type NimbusOptions } from '../nimbus.ts';
import type { Format } from '../options.ts';
import { say } from '../output.ts';
import { plural } from '../words.ts';

interface Row extends Omit<TopologySummary, 'id'> {
  readonly report: string | null;
  readonly reportedAt: number | null;
  readonly component: string | null;
  readonly message: string | null;
}

interface DelayOptions extends NimbusOptions {
  readonly delay?: number;
}

const COLUMNS: Column<Row>[] = [
  field('name', 'words'),
  field('status', 'words'),
  field('workers'),
  field('tasks'),
  field('uptimeSecs'),
  field('report', 'words'),
  field('reportedAt', 'time'),
  field('component', 'words'),
  { name: 'message', value: ({ message }) => message?.split('\n')[0] ?? null, as: 'words' },
];

export async function list(options: NimbusOptions & { readonly format?: Format }): Promise<void> {
  const rows: Row[] = [];
  await withNimbus(options, async (nimbus) => {
    for (const { id, ...summary } of (await nimbus.cluster()).topologies) {
      const {
        kind = null,
        timeMs = null,
        component = null,
        message = null,
      } = (await nimbus.lastReport(id)) ?? {};
      rows.push({ ...summary, report: kind, reportedAt: timeMs, component, message });
    }
  });
  if ((await printRows(options.format, COLUMNS, [rows])) === 0) say('The cluster has no topologies.');
}

/** Nimbus refuses a change to a topology that is in the middle of one, without saying why. */
async function changeableTopology(nimbus: Nimbus, name: string): Promise<TopologySummary> {
  const topology = await nimbus.topology(name);
  if (topology.status === 'killed') refuse('BUSY', `"${name}" is being killed.`);
  if (topology.status === 'rebalancing')
    refuse('BUSY', `"${name}" is being rebalanced. Try again when that is done.`);
  return topology;
}

export async function setActive(name: string, active: boolean, options: NimbusOptions): Promise<void> {
  await withNimbus(options, async (nimbus) => {
    await changeableTopology(nimbus, name);
    await nimbus.setActive(name, active);
  });
  say(`"${name}" is ${active ? 'active' : 'inactive'}. Its workers hear of it within seconds.`);
}

export async function rebalance(
  name: string,
  options: DelayOptions & { readonly workers?: number },
): Promise<void> {
  const { workers, delay } = options;
  const { id } = await withNimbus(options, async (nimbus) => {
    const topology = await changeableTopology(nimbus, name);
    if (workers !== undefined) {
      sayIfShort(workers, topology.workers + (await nimbus.cluster()).freeSlots);
      if (workers > topology.tasks)
        say(`"${name}" has ${plural(topology.tasks, 'task')}, so no more workers run.`);
    }
    await nimbus.rebalance(name, workers, delay);
    return topology;
  });
  await waitWhile('rebalancing', id, options);
  say(`Rebalanced "${name}". Its workers are starting.`);
}

export async function kill(name: string, options: DelayOptions): Promise<void> {
  const { id } = await withNimbus(options, async (nimbus) => {
    const topology = await nimbus.topology(name);
    await nimbus.kill(name, options.delay);
    return topology;
  });
  await waitWhile('killed', id, options);
  say(`Killed "${name}".`);
}

async function waitWhile(status: string, id: string, options: DelayOptions): Promise<void> {
  if (options.delay === undefined) say('Storm first waits one message timeout for the tuples in flight.');
  await waitOnNimbus(options, async (nimbus) => {
    const { topologies } = await nimbus.cluster();
    return !topologies.some((one) => one.id === id && one.status === status);
  });
}
