// A view counter inside a web application, with a live page and the dashboard behind a login.
// A view that was answered with 204 survives kill -9. A second copy, on another PORT, stands by and takes over.
//   npm install hono @hono/node-server
//   ADMIN_PASSWORD=secret node http-server.mjs
//   curl -X POST 'localhost:8080/views?page=/pricing&id=1'
//   curl 'localhost:8080/views?page=/pricing'
// Then open http://localhost:8080/, and http://localhost:8080/admin as "admin".
import { realpathSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { basicAuth } from 'hono/basic-auth';
import { streamSSE } from 'hono/streaming';
import { pipeline, pushSource, count, start } from 'leister';

/**
 * The rows are kept, so that a new metric can be rebuilt over the last month.
 * @type {import('leister').PushSource<{ id: string, page: string }>}
 */
const views = pushSource({ retain: '30d', maxWaiting: 10_000 });

const viewCounts = pipeline('view-counts', (p) => {
  p.source('views', views)
    .peek(({ page }) => {
      if (!/^[\w/.-]{1,200}$/.test(page)) throw new Error('The page is not a path.');
    })
    // A client that got no answer sends the same id again.
    .groupBy((view) => view.id)
    .dedupe('view-ids', { ttl: '1h' })
    .groupBy((view) => view.page)
    .persistentAggregate('counts', count());
});
export default viewCounts;

const PAGE = `<!doctype html><meta charset="utf-8"><title>Views</title><link rel="icon" href="data:,"><pre></pre>
<script type="module">
  const counts = new Map();
  const draw = () => (document.querySelector('pre').textContent = [...counts].map((row) => row.join(' ')).join('\\n'));
  const events = new EventSource('live');
  // Each connection starts again with all that is there.
  events.onopen = () => (counts.clear(), draw());
  events.onmessage = ({ data }) => {
    const { key, value, last } = JSON.parse(data);
    if (value === undefined) counts.delete(key);
    else counts.set(key, value);
    if (last) draw();
  };
</script>`;

/** @param {import('leister').Job} job */
function routes(job) {
  const app = new Hono();
  app.post('/views', async (c) => {
    const { id, page } = c.req.query();
    if (!id || !page) return c.json({ error: 'Give ?page= and &id=' }, 400);
    const { rejected } = await views.push([{ id, page }]);
    return rejected.length > 0 ? c.json({ error: rejected[0].cause }, 422) : c.body(null, 204);
  });
  app.get('/views', async (c) => {
    const page = c.req.query('page') ?? '';
    return c.json({ page, views: (await job.get('counts', page)) ?? 0 });
  });

  app.get('/', (c) => c.html(PAGE));
  app.get('/live', (c) =>
    streamSSE(c, async (stream) => {
      const gone = new AbortController();
      stream.onAbort(() => gone.abort());
      for await (const change of job.watch('counts', { signal: gone.signal }))
        await stream.writeSSE({ data: JSON.stringify(change) });
    }),
  );

  // The dashboard checks nothing itself, so without a password it is not served.
  const password = process.env.ADMIN_PASSWORD;
  if (password) {
    const dashboard = job.dashboard({ base: '/admin' });
    app.use('/admin/*', basicAuth({ username: 'admin', password }), (c) => dashboard(c.req.raw));
  }

  app.onError((error, c) => {
    if ('getResponse' in error) return error.getResponse();
    // The other copy has the state, or too many rows wait. The client sends the view again.
    if (['STANDBY', 'BUSY'].includes(error.code))
      return c.json({ error: error.code }, 503, { 'Retry-After': '1' });
    console.error(error);
    return c.json({ error: 'The request failed.' }, 500);
  });
  return app;
}

async function main() {
  const job = await start(viewCounts, {
    state: process.env.STATE,
    follow: true,
    standby: true,
    onError: 'dead-letter',
  });
  const address = { hostname: '127.0.0.1', port: Number(process.env.PORT ?? 8080) };
  const server = serve({ ...address, fetch: routes(job).fetch }, ({ port }) =>
    console.log(`Listening on http://127.0.0.1:${port}`),
  );
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => job.stop());
  // If the run fails, this throws and ends the process. Its end also ends the live pages' streams.
  await job.done;
  server.close();
  setTimeout(() => server.closeAllConnections(), 500).unref();
}

// Importing this file, as a test does, starts nothing.
if (process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) await main();
