// The dashboard's server. Nothing imports this unless it was asked for.
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { getRequestListener } from '@hono/node-server';
import { codeOf, LeisterError, messageOf } from '../base/errors.ts';
import type { Notice } from '../base/notices.ts';
import { redact } from '../io/redact.ts';
import { within } from '../io/within.ts';
import type { Observer } from '../run/pipeline/job.ts';
import type { TopologyView } from '../run/topology/monitor.ts';
import { defaultStatePath } from '../stores/open-store.ts';
import { checkAddress, type Address } from './access.ts';
import { insightInto, PipelineProbe } from './pipeline-probe.ts';
import type { Insight, Probe } from './probe.ts';
import { createRoutes, type Watched } from './routes.ts';
import { RunLog } from './run-log.ts';
import { Sampler } from './sampler.ts';
import { openStoreProbe } from './store-probe.ts';
import { StoreWatch } from './store-watch.ts';
import { topologyProbe } from './topology-probe.ts';

const SAMPLE_MS = 1000;
const CLOSE_WAIT_MS = 6000;

const REMEDIES: Record<string, string> = {
  EADDRINUSE: 'Another program has that port. Choose another, or 0 for any that is free.',
  EACCES: 'That port needs privileges. Choose one above 1023.',
  EADDRNOTAVAIL: 'This machine does not have that address.',
};

/** Listens first, so that a port in use stops the command before it touches any state. It then watches one thing. */
export class Dashboard {
  readonly #server: Server;
  readonly #notice: Notice;
  readonly #closing = new AbortController();
  #watched: Watched | undefined;
  #watching: Promise<void> | undefined;
  #closed: Promise<void> | undefined;

  private constructor(token: string | undefined, notice: Notice) {
    const routes = createRoutes(token, () => this.#watched);
    // The user's code shares this thread, and must keep Node's own Request and Response.
    const listener = getRequestListener(routes.fetch, { overrideGlobalObjects: false });
    this.#server = createServer((request, response) => void listener(request, response));
    this.#notice = notice;
  }

  static async listen(address: Address, notice: Notice): Promise<Dashboard> {
    checkAddress(address);
    const { port, host = '127.0.0.1', token } = address;
    const dashboard = new Dashboard(token, notice);
    const server = dashboard.#server;
    try {
      await once(server.listen(port, host), 'listening');
    } catch (cause) {
      const why = REMEDIES[codeOf(cause) ?? ''] ?? messageOf(cause);
      throw new LeisterError('UI_ADDRESS', `The dashboard cannot listen on ${host}, port ${port}. ${why}`, {
        cause,
      });
    }
    server.on('error', (error) => dashboard.#warn(error));
    return dashboard;
  }

  get url(): string {
    const { address, family, port } = this.#server.address() as AddressInfo;
    return `http://${family === 'IPv6' ? `[${address}]` : address}:${port}/`;
  }

  /** For `startObserved`. */
  watchPipeline(): Observer {
    const log = new RunLog();
    return {
      onEvent: (event) => log.onEvent(event),
      onReport: (report) => log.onReport(report),
      onRunning: (view) => {
        const insight = insightInto(view, log);
        this.#watching = this.#watchRun(new PipelineProbe(view, log, insight), view.state, insight);
      },
      onClosing: () => this.close(),
    };
  }

  watchTopology(view: TopologyView): void {
    const probe = topologyProbe(view);
    const stateful = view.topology.components.some(({ kind }) => kind === 'statefulBolt');
    this.#watching = this.#watchRun(
      probe,
      stateful ? (view.state ?? defaultStatePath(probe.name)) : undefined,
    );
  }

  /** Rejects if the state cannot be read at first. If its file is replaced later, the new one is followed. */
  async watchStore(state: string): Promise<void> {
    const first = await openStoreProbe(state);
    const followAll = async (): Promise<void> => {
      for (
        let next: typeof first | undefined = first;
        next;
        next = await this.#retry(() => openStoreProbe(state))
      ) {
        await this.#follow(next.probe, next.store);
      }
    };
    this.#watching = followAll();
  }

  close(): Promise<void> {
    this.#closing.abort();
    if (!this.#closed) this.#server.close().closeAllConnections();
    return (this.#closed ??= within(CLOSE_WAIT_MS, this.#watching ?? Promise.resolve()));
  }

  /** Whatever goes wrong in here, the run goes on. */
  async #watchRun(probe: Probe, state: string | undefined, insight?: Insight): Promise<void> {
    const store = state === undefined ? undefined : await this.#retry(() => StoreWatch.open(state, insight));
    await this.#follow(probe, store);
  }

  /** Until it works, or the dashboard closes. */
  async #retry<T>(open: () => Promise<T>): Promise<T | undefined> {
    for (let tries = 0; !this.#closing.signal.aborted; tries++) {
      try {
        return await open();
      } catch (error) {
        if (tries === 0) this.#warn(error);
        await this.#pause();
      }
    }
    return undefined;
  }

  async #follow(probe: Probe, store: StoreWatch | undefined): Promise<void> {
    const sampler = new Sampler(probe);
    this.#watched = { sampler, store };
    for (let failing = false; !this.#closing.signal.aborted; await this.#pause()) {
      if (probe.kind === 'store' && store?.outdated) break;
      // A watermark's moves are noted even while nobody looks.
      void store?.head.get();
      try {
        await sampler.sample();
        failing = false;
      } catch (error) {
        if (!failing) this.#warn(error);
        failing = true;
      }
    }
    this.#watched = undefined;
    await store?.close().catch((error: unknown) => this.#warn(error));
  }

  #pause(): Promise<undefined> {
    return delay(SAMPLE_MS, undefined, { signal: this.#closing.signal }).catch(() => undefined);
  }

  #warn(error: unknown): void {
    this.#notice(`The dashboard failed to read: ${redact(messageOf(error))}`);
  }
}
