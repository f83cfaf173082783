import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { redisServer } from '../../../src/stores/redis/server.ts';
import { NAMES } from '../../stores/support.ts';
import { startRedis } from '../servers/redis.mjs';

export type Server = Awaited<ReturnType<typeof startRedis>>;

/** One server for a whole file. Its members are there once the tests run. */
export function sharedServer(settings = {}) {
  const server = {} as Server;
  beforeAll(async () => void Object.assign(server, await startRedis(settings)));
  afterAll(() => server.stop?.());
  return server;
}

/** A server for one test, which may then do anything to it. */
export async function ownServer(settings = {}) {
  const server = await startRedis(settings);
  onTestFinished(server.stop);
  return server;
}

/** A new state, which the owner "me" has claimed. */
export async function ownedState(server: Server, url = server.url) {
  const namespace = server.newKey().replace(':', '');
  const state = `${url}?namespace=${namespace}`;
  const store = await redisServer.open(state);
  onTestFinished(() => store.close());
  await store.alter({ pipeline: 'p', declare: NAMES, reset: [] });
  await store.recover('me', true);
  return { store, state, namespace, prefix: `leister:${namespace}:` };
}

export const objectOf = (list: string[]) =>
  Object.fromEntries(list.flatMap((name, i) => (i % 2 === 0 ? [[name, list[i + 1]]] : [])));

/** The fields of each entry of a stream. */
export async function entriesOf(server: Server, stream: string) {
  return (await server.send('XRANGE', stream, '-', '+')).map(([, fields]) => objectOf(fields));
}

/** Makes a user with these ACL rules, and gives its URL. */
export async function userUrl(server: Server, rules: string) {
  const name = server.newKey().replace(':', '');
  await server.send('ACL', 'SETUSER', name, 'on', `>${server.password}`, ...rules.split(' '));
  return server.url.replace('//:', `//${name}:`);
}
