// `start`, as the package exports it: a job, with a dashboard that is loaded by its first request.
import { preview, refuse } from '../base/errors.ts';
import { checkOptions } from '../base/options.ts';
import type { Pipeline } from '../pipeline/index.ts';
import type { Job as Run, PipelineView, StartOptions } from '../run/pipeline/job.ts';
import { start as startRun } from '../run/pipeline/start.ts';
import type { Mounted } from './mounted.ts';
import { RunLog } from './run-log.ts';

export interface Job extends Run {
  /**
   * The dashboard's page, JSON API and metrics, for requests whose path starts with `base`. It checks neither `Host`
   * nor a token, so mount it behind the application's own login.
   */
  dashboard(options?: { readonly base?: string }): (request: Request) => Promise<Response>;
}

/** As a URL's path spells it, without a slash at its end. */
function pathOf(base: unknown): string {
  if (typeof base !== 'string' || !/^\/(?!\/)[^?#\\\s]*$/.test(base))
    refuse(
      'USAGE',
      `The base of the dashboard is ${preview(base, 80)}. Give a path, such as '/admin/leister'.`,
    );
  return new URL(base, 'http://localhost').pathname.replace(/\/+$/, '');
}

/** Runs a pipeline on the calling thread or, given its module's URL, on `workers` threads. */
export async function start(target: Pipeline | URL, options: StartOptions = {}): Promise<Job> {
  const log = new RunLog();
  let view: PipelineView;
  let mounted: Promise<Mounted> | undefined;
  let hasEnded = false;
  const run = await startRun(target, options, {
    ...log.observer,
    onRunning: (running) => (view = running),
    async onClosing() {
      hasEnded = true;
      await (await mounted?.catch(() => undefined))?.close();
    },
  });
  const dashboard: Job['dashboard'] = (given = {}) => {
    checkOptions(given, ['base'], 'dashboard');
    const base = pathOf(given.base ?? '/');
    return async (request) => {
      if (typeof request?.url !== 'string' || !URL.canParse(request.url)) {
        refuse(
          'USAGE',
          "The dashboard takes a web Request. For Node's own server or Express, wrap it in getRequestListener of @hono/node-server.",
        );
      }
      if (hasEnded) return Response.json({ error: 'The job has ended.' }, { status: 503 });
      mounted ??= import('./mounted.ts').then(({ Mounted }) => new Mounted(view, log));
      return (await mounted).answer(request, base);
    };
  };
  return Object.assign(run, { dashboard });
}
