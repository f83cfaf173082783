// A view counter inside a web server. A view that was answered with 204 survives kill -9.
//   node http-server.mjs
//   curl -X POST 'localhost:8080/views?page=/pricing&id=1'
//   curl 'localhost:8080/views?page=/pricing'
import { realpathSync } from 'node:fs';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { pipeline, pushSource, count, start } from 'leister';

/** @type {import('leister').PushSource<{ id: string, page: string }>} */
const views = pushSource();

const viewCounts = pipeline('view-counts', (p) => {
  p.source('views', views)
    // A client that got no answer sends the same id again.
    .groupBy((view) => view.id)
    .dedupe('view-ids', { ttl: '1h' })
    .groupBy((view) => view.page)
    .persistentAggregate('counts', count());
});
export default viewCounts;

async function answer(job, { method, url }) {
  const { pathname, searchParams } = new URL(url, 'http://localhost');
  const [id, page] = [searchParams.get('id'), searchParams.get('page')];
  if (pathname !== '/views') return [404];
  if (method === 'GET' && page) return [200, { page, views: (await job.get('counts', page)) ?? 0 }];
  if (method !== 'POST' || !page || !id) return [400, { error: 'Use GET ?page= or POST ?page=&id=' }];
  await views.push([{ id, page }]);
  return [204];
}

async function serve() {
  const job = await start(viewCounts, { state: process.env.STATE, follow: true });
  const server = createServer(async (request, response) => {
    const [status, body] = await answer(job, request).catch((error) => [503, { error: error.message }]);
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
  });
  server.listen(Number(process.env.PORT ?? 8080), '127.0.0.1', () =>
    console.log(`Listening on http://127.0.0.1:${server.address().port}`),
  );
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => server.close(() => job.stop()));
  // If the run fails, this throws and ends the process.
  await job.done;
}

// Importing this file, as a test does, starts nothing.
if (process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) await serve();
