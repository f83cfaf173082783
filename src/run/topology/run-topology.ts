import { once } from 'node:events';
import { parse } from 'node:path';
import { fileURLToPath } from 'node:url';
import { resolveConfig } from '../../core/config.ts';
import type { Topology } from '../../core/topology.ts';
import type { SubmitOptions } from './checkpoints.ts';
import { LocalCluster, printNotice, views } from './local-cluster.ts';
import type { ClusterOptions } from './local-cluster.ts';
import type { TopologyView } from './monitor.ts';

interface TopologyRunOptions extends SubmitOptions {
  readonly conf?: Readonly<Record<string, unknown>>;
  readonly workers?: number;
  readonly signal: AbortSignal;
  readonly onNotice?: ClusterOptions['onNotice'];
  /** Hears of the start and the closing counts. Default: `onNotice`. */
  readonly onInfo?: ClusterOptions['onNotice'];
  onRunning?(view: TopologyView): void;
  /** Comes before the store is closed, so that other connections to it can close first. */
  onClosing?(): Promise<void>;
}

const DRAIN_SECS = 5;

/** Runs a topology file on worker threads until the signal aborts. Rejects if a worker keeps failing. */
export async function runTopology(url: URL, topology: Topology, options: TopologyRunOptions): Promise<void> {
  const { conf = {}, workers, signal, state, reset, from, overwrite } = options;
  const notice = options.onNotice ?? printNotice;
  const inform = options.onInfo ?? notice;
  const fileName = parse(fileURLToPath(url)).name.replace(/[.:\\]/g, '-');
  const name = resolveConfig({ 'topology.name': fileName }, topology.config, conf)['topology.name'];
  // The failure that ends the run is thrown instead, and the caller prints it.
  const cluster = new LocalCluster({ onNotice: notice, onFailure: () => {} });
  try {
    const config = workers === undefined ? conf : { ...conf, 'topology.workers': workers };
    const { done } = await cluster.submitTopology(name, config, url, { state, reset, from, overwrite });
    options.onRunning?.(views.get(done)!);
    inform(`${name} is running. Stop it with Ctrl-C.`);
    await Promise.race([done, signal.aborted || once(signal, 'abort')]);
    await options.onClosing?.();
    const info = await cluster.killTopology(name, { waitSecs: DRAIN_SECS });
    await done;
    for (const [id, { kind, emitted, executed, acked, failed }] of Object.entries(info.components)) {
      const counts = `${emitted} emitted, ${acked} acked, ${failed} failed`;
      inform(`${id}: ${kind === 'bolt' ? `${executed} executed, ` : ''}${counts}`);
    }
  } finally {
    await cluster.shutdown();
  }
}
