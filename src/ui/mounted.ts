// The dashboard inside an application's own server, which decides who may ask.
import type { Hono } from 'hono';
import { within } from '../io/within.ts';
import type { PipelineView } from '../run/pipeline/job.ts';
import { Monitor } from './monitor.ts';
import { createRoutes } from './routes.ts';
import type { RunLog } from './run-log.ts';

const READY_WAIT_MS = 3000;

export class Mounted {
  readonly #monitor: Monitor;
  readonly #routes: Hono;
  readonly #ready: Promise<void>;

  constructor(view: PipelineView, log: RunLog) {
    this.#monitor = new Monitor(view.notice);
    this.#routes = createRoutes({}, () => this.#monitor.watched);
    this.#monitor.watchPipeline(view, log);
    this.#ready = within(READY_WAIT_MS, this.#monitor.ready);
  }

  /** `base` has no slash at its end. */
  async answer(request: Request, base: string): Promise<Response> {
    const { pathname, search } = new URL(request.url);
    if (pathname === base) {
      // The page's links are relative, and so is this, for a proxy that serves it under another path.
      const location = `./${base.split('/').at(-1)}/${search}`;
      return new Response(null, { status: 307, headers: { Location: location } });
    }
    if (!pathname.startsWith(`${base}/`))
      return Response.json(
        { error: `The dashboard is at ${base}/. Its base must be the path that it is mounted at.` },
        { status: 404 },
      );
    await this.#ready;
    const { method, signal } = request;
    return this.#routes.fetch(
      new Request(`http://localhost${pathname.slice(base.length)}${search}`, { method, signal }),
    );
  }

  close(): Promise<void> {
    return this.#monitor.close();
  }
}
