// Every URL of the dashboard. docs/reference/monitoring.md describes them.
import { Hono, type Context } from 'hono';
import { secureHeaders } from 'hono/secure-headers';
import { getPath } from 'hono/utils/url';
import { codeOf, messageOf, preview, refuse, UnreachableError } from '../base/errors.ts';
import { printable } from '../base/printable.ts';
import { LETTER_REASONS } from '../contracts/store.ts';
import type { Watches } from '../inspect/watch/watches.ts';
import { redact } from '../io/redact.ts';
import type { Access } from './access.ts';
import type { EntryPage, LetterPage } from './browse-shapes.ts';
import { findState, lookUp } from './browse.ts';
import { eventStream, selectionFor } from './event-stream.ts';
import { readPageFile } from './page-files.ts';
import { metricsText } from './prometheus.ts';
import type { Sampler } from './sampler.ts';
import type { Overview } from './shapes.ts';
import type { StoreWatch } from './store-watch.ts';

export interface Watched {
  readonly sampler: Sampler;
  /** A topology without stateful bolts has no store. */
  readonly store: StoreWatch | undefined;
  readonly watches: Watches | undefined;
}

const PARTITIONS_SHOWN = 100;
const LIMIT_DEFAULT = 50;
const LIMIT_MAX = 1000;
const STATUSES: Record<string, 400 | 404 | 503> = {
  USAGE: 400,
  BAD_KEY: 400,
  NOT_FOUND: 404,
  NO_SUCH_STATE: 404,
  REBUILDING: 503,
  UNREACHABLE: 503,
};
const TYPES: Record<string, string> = {
  html: 'text/html',
  css: 'text/css',
  js: 'text/javascript',
  svg: 'image/svg+xml',
};

export function createRoutes(access: Access, current: () => Watched | undefined): Hono {
  function watched(): Watched & NonNullable<Sampler['latest']> {
    const now = current();
    if (!now?.sampler.latest) throw new UnreachableError('There is nothing to show yet.');
    return { ...now, ...now.sampler.latest };
  }
  function store(): StoreWatch {
    return watched().store ?? refuseStateless();
  }
  async function overview(): Promise<Overview> {
    const { value, error } = (await watched().store?.saved()) ?? {};
    const shown = value && { ...value, partitions: value.partitions.slice(0, PARTITIONS_SHOWN) };
    return { ...watched().figures, store: shown ?? null, storeError: error ?? null };
  }

  const app = new Hono({ getPath: pathOf });
  app.use(
    secureHeaders({
      contentSecurityPolicy: {
        defaultSrc: ["'self'"],
        baseUri: ["'none'"],
        formAction: ["'none'"],
        frameAncestors: ["'none'"],
      },
      strictTransportSecurity: false,
      crossOriginOpenerPolicy: false,
      originAgentCluster: false,
    }),
  );
  if (access.always) app.use(access.always);
  app.use(async (c, next) => {
    c.header('Cache-Control', 'no-store');
    if (c.req.method === 'GET' || c.req.method === 'HEAD') return next();
    return c.json({ error: 'The dashboard only reads. Use GET.' }, 405, { Allow: 'GET, HEAD' });
  });

  // The page's files and the health check hold no data, so they need no token.
  app.get('/', (c) => pageFile(c, 'index.html'));
  app.get('/page/:file{[a-z-]+\\.(?:js|css|svg)}', (c) => pageFile(c, c.req.param('file')));
  app.get('/healthz', (c) => {
    const status = current()?.sampler.latest?.figures.status ?? 'starting';
    return c.json({ status }, status === 'ok' || status === 'standby' ? 200 : 503);
  });
  if (access.forData) app.use(access.forData);

  app.get('/metrics', async (c) => {
    const text = metricsText(await overview(), watched().latency);
    return c.body(text, 200, { 'Content-Type': 'text/plain; version=0.0.4; charset=utf-8' });
  });
  app.get('/api/overview', async (c) => json(c, await overview()));
  app.get('/api/history', (c) => {
    const { after } = parameters(c, 'after');
    const afterMs = whole('after', after, 0) ?? 0;
    return json(c, { points: watched().sampler.history.filter(({ timeMs }) => timeMs > afterMs) });
  });
  app.get('/api/partitions', async (c) => {
    const { value, error } = await store().saved();
    if (!value || error !== undefined) throw new UnreachableError(error ?? 'The store has not answered yet.');
    return json(c, { partitions: value.partitions });
  });
  app.get('/api/dead-letters', async (c) => json(c, await lettersRoute(c, store())));
  app.get('/api/dead-letters/:id', async (c) => {
    return json(c, await store().scanner.letter(whole('The id', c.req.param('id'), 1)!));
  });
  app.get('/api/state/:name/:key{.+}', (c) => {
    return keyRoute(c, store(), c.req.param('key'), parameters(c, 'json').json);
  });
  app.get('/api/state/:name/', (c) => keyRoute(c, store(), '', parameters(c, 'json').json));
  app.get('/api/state/:name', async (c) => {
    if (c.req.query('key') === undefined) return json(c, await entriesRoute(c, store()));
    const given = parameters(c, 'key', 'json');
    return keyRoute(c, store(), given.key!, given.json);
  });
  app.get('/api/watch/:name', async (c) => {
    const given = parameters(c, 'key', 'prefix', 'json');
    const selection = selectionFor(given.key, given.prefix, isJsonOnly(given.json));
    const watcher = (watched().watches ?? refuseStateless()).add(c.req.param('name'), selection);
    // The second header keeps nginx from holding events back.
    const headers = { 'Content-Type': 'text/event-stream; charset=utf-8', 'X-Accel-Buffering': 'no' };
    return c.newResponse(await eventStream(watcher, c.req.raw), 200, headers);
  });

  app.notFound((c) => json(c, { error: `There is nothing at ${c.req.path}.` }, 404));
  app.onError((error, c) =>
    json(c, { error: redact(messageOf(error)) }, STATUSES[codeOf(error) ?? ''] ?? 500),
  );
  return app;
}

/** Hono decodes a path before it routes, and its patterns stop at a line break. */
function pathOf(request: Request): string {
  return getPath(request).replace(/[\n\r\u2028\u2029]/g, encodeURIComponent);
}

function refuseStateless(): never {
  refuse('NOT_FOUND', 'This topology has no stateful bolt, so it keeps no state.');
}

function isJsonOnly(given: string | undefined): boolean {
  if (![undefined, '', 'true', 'false'].includes(given))
    refuse('USAGE', `json is ${preview(given)}. Give true or false.`);
  return given === '' || given === 'true';
}

async function keyRoute(
  c: Context,
  { reader }: StoreWatch,
  key: string,
  asJson: string | undefined,
): Promise<Response> {
  const jsonOnly = isJsonOnly(asJson);
  const state = await findState(reader, c.req.param('name')!);
  return json(c, await lookUp(reader, state, key, jsonOnly));
}

async function entriesRoute(c: Context, { reader, scanner }: StoreWatch): Promise<EntryPage> {
  const { prefix, search, after, ...given } = parameters(
    c,
    'prefix',
    'search',
    'after',
    'limit',
    'top',
    'clip',
  );
  const limit = whole('limit', given.limit, 1, LIMIT_MAX) ?? LIMIT_DEFAULT;
  const top = whole('top', given.top, 1, LIMIT_MAX);
  if (/[^ -\uffff]/.test(after ?? '')) refuse('USAGE', 'after takes the "next" of the page before.');
  if (prefix !== undefined && search !== undefined) refuse('USAGE', 'Give prefix or search, not both.');
  if (top && (prefix ?? search ?? after ?? given.limit) !== undefined)
    refuse('USAGE', 'top ranks the whole state, so it takes no other parameter than clip.');
  const { name } = await findState(reader, c.req.param('name')!);
  return scanner.entries(name, { prefix, search, after, limit, top, clip: whole('clip', given.clip, 1) });
}

function lettersRoute(c: Context, { scanner }: StoreWatch): Promise<LetterPage> {
  const { source, step, search, ...given } = parameters(
    c,
    'reason',
    'source',
    'step',
    'search',
    'before',
    'limit',
    'clip',
  );
  const reason = LETTER_REASONS.find((one) => one === given.reason);
  if (reason !== given.reason)
    refuse('USAGE', `reason is ${preview(given.reason)}. Give one of: ${LETTER_REASONS.join(', ')}.`);
  const limit = whole('limit', given.limit, 1, LIMIT_MAX) ?? LIMIT_DEFAULT;
  const [before, clip] = [whole('before', given.before, 1), whole('clip', given.clip, 1)];
  return scanner.letters({ reason, source, step, search, before, limit, clip });
}

async function pageFile(c: Context, name: string): Promise<Response> {
  const text = await readPageFile(name);
  if (text === undefined) return c.notFound();
  return c.body(text, 200, { 'Content-Type': `${TYPES[name.split('.')[1]!]}; charset=utf-8` });
}

/** JSON leaves some characters bare that a terminal obeys, and `curl` prints to one. */
function json(c: Context, body: unknown, status: 200 | 400 | 404 | 500 | 503 = 200): Response {
  return c.body(`${printable(JSON.stringify(body))}\n`, status, { 'Content-Type': 'application/json' });
}

/** A misspelt parameter is refused, since ignoring it would answer another question. */
function parameters<Name extends string>(c: Context, ...names: Name[]): Partial<Record<Name, string>> {
  const given = c.req.query();
  const unknown = Object.keys(given).find((name) => !names.includes(name as Name));
  if (unknown !== undefined)
    refuse('USAGE', `There is no parameter ${preview(unknown)} here. There are: ${names.join(', ')}.`);
  return given as Partial<Record<Name, string>>;
}

function whole(
  name: string,
  text: string | undefined,
  min: number,
  max: number = Number.MAX_SAFE_INTEGER,
): number | undefined {
  if (text === undefined) return undefined;
  if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
  const range = max < Number.MAX_SAFE_INTEGER ? `from ${min} to ${max}` : `from ${min}`;
  return refuse('USAGE', `${name} is ${preview(text)}. Give a whole number ${range}.`);
}
