// The shared server, a proxy to stand before it, and a run's part towards the sink.
import { once } from 'node:events';
import { createServer, request as httpRequest } from 'node:http';
import type { AddressInfo } from 'node:net';
import { buffer } from 'node:stream/consumers';
import { writeHBase, type WriteHBaseOptions } from 'leister/hbase';
import { onTestFinished } from 'vitest';
import { Checkpoint, SinkBench } from '../../../src/testing/connectors/sink-bench.ts';
import { startHBase } from '../servers/hbase.mjs';

export let hbase: Awaited<ReturnType<typeof startHBase>>;
export const PASSWORD = 'hunter2-Kf9w';

export const setUp = async () => void (hbase = await startHBase());
export const tearDown = () => hbase?.stop();

/** What to answer with, in place of passing the request on. */
type Answer = number | { status: number; text: string } | void;
type Hook = (path: string, body: string) => Answer | Promise<Answer>;

/** Asks for a password and serves the gateway under a path, as Apache Knox does. */
export async function startProxy(hook?: Hook) {
  const server = createServer(async (request, response) => {
    const { method, headers, url = '' } = request;
    const body = await buffer(request).catch(() => undefined);
    const isKnown = headers.authorization === `Basic ${btoa(`alice:${PASSWORD}`)}`;
    const path = url.replace('/gateway', '');
    const own = body && isKnown ? await hook?.(path, body.toString()) : 401;
    if (typeof own === 'object') return void response.writeHead(own.status).end(own.text);
    if (own) return void response.writeHead(own).end();
    httpRequest(hbase.url.replace('hbase', 'http') + path, { method, headers }, (answer) => {
      answer
        .on('error', () => response.destroy())
        .pipe(response.writeHead(answer.statusCode!, answer.headers));
    })
      .on('error', () => response.destroy())
      .end(body);
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return {
    url: `hbase://alice:${PASSWORD}@127.0.0.1:${(server.address() as AddressInfo).port}/gateway`,
    stop: () => server.close().closeAllConnections(),
  };
}

/** The URL of a proxy that stops with the test. */
export async function proxy(hook: Hook) {
  const { url, stop } = await startProxy(hook);
  onTestFinished(stop);
  return url;
}

/** Holds back the first request that matches, until `release`. */
export async function holding(matches: (path: string, body: string) => boolean) {
  let arrive: () => void, release!: () => void;
  const [held, released] = [
    new Promise<void>((to) => (arrive = to)),
    new Promise<void>((to) => (release = to)),
  ];
  let isArmed = true;
  const url = await proxy((path, body) => {
    if (!isArmed || !matches(path, body)) return;
    isArmed = false;
    arrive();
    return released;
  });
  return { url, held, release };
}

export type Change = { id: unknown; gone?: boolean; [field: string]: unknown };

/** Sinks of `Change`s to one table, and a state from which to deliver to them. */
export function changesTo(table: string, base: Partial<WriteHBaseOptions<Change>> = {}) {
  const sink = (more: Partial<WriteHBaseOptions<Change>> = {}) =>
    writeHBase<Change>({
      ...{ url: hbase.url, table, family: 'f', key: ['id'] },
      ...{ deleted: (row) => row.gone === true, ...base, ...more },
    });
  const bench = new SinkBench<Change>({ sink, rows: () => [] }, {});
  onTestFinished(() => bench.close());
  return { sink, state: new Checkpoint(bench) };
}

export const textOf = (base64: string) => Buffer.from(base64, 'base64').toString();
