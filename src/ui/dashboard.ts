// The dashboard's server. Nothing imports this unless it was asked for.
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import { codeOf, LeisterError, messageOf } from '../base/errors.ts';
import type { Notice } from '../base/notices.ts';
import type { LogFormat } from '../io/log-line.ts';
import type { Observer } from '../run/pipeline/job.ts';
import type { TopologyView } from '../run/topology/monitor.ts';
import { accessFor, checkAddress, type Address } from './access.ts';
import { Monitor } from './monitor.ts';
import { createRoutes } from './routes.ts';
import { RunLog } from './run-log.ts';

const REMEDIES: Record<string, string> = {
  EADDRINUSE: 'Another program has that port. Choose another, or 0 for any that is free.',
  EACCES: 'That port needs privileges. Choose one above 1023.',
  EADDRNOTAVAIL: 'This machine does not have that address.',
};

/** Node allows 16 kB, and the longest key takes 590 kB of a URL. A search may have two. */
const HEADER_BYTES_MAX = 1.25 * 2 ** 20;

/** Listens first, so that a port in use stops the command before it touches any state. It then watches one thing. */
export class Dashboard {
  readonly #server: Server;
  readonly #monitor: Monitor;

  private constructor(token: string | undefined, notice: Notice, logFormat: LogFormat | undefined) {
    this.#monitor = new Monitor(notice, logFormat);
    const routes = createRoutes(accessFor(token), () => this.#monitor.watched);
    // The user's code shares this thread, and must keep Node's own Request and Response.
    const listener = getRequestListener(routes.fetch, { overrideGlobalObjects: false });
    this.#server = createServer(
      { maxHeaderSize: HEADER_BYTES_MAX },
      (request, response) => void listener(request, response),
    );
  }

  /** With `logFormat`, a step that holds its thread is named on stderr meanwhile. */
  static async listen(address: Address, notice: Notice, logFormat?: LogFormat): Promise<Dashboard> {
    checkAddress(address);
    const { port, host = '127.0.0.1', token } = address;
    const dashboard = new Dashboard(token, notice, logFormat);
    const server = dashboard.#server;
    try {
      await once(server.listen(port, host), 'listening');
    } catch (cause) {
      const why = REMEDIES[codeOf(cause) ?? ''] ?? messageOf(cause);
      throw new LeisterError('UI_ADDRESS', `The dashboard cannot listen on ${host}, port ${port}. ${why}`, {
        cause,
      });
    }
    server.on('error', (error) => dashboard.#monitor.warn(error));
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
      ...log.observer,
      onRunning: (view) => this.#monitor.watchPipeline(view, log),
      onClosing: () => this.close(),
    };
  }

  watchTopology(view: TopologyView): void {
    this.#monitor.watchTopology(view);
  }

  watchStore(state: string): Promise<void> {
    return this.#monitor.watchStore(state);
  }

  close(): Promise<void> {
    if (this.#server.listening) this.#server.close().closeAllConnections();
    return this.#monitor.close();
  }
}
