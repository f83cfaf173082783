// What the tests on the cluster share: the built command, a folder, and a look at a state.
import { execFile } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { openReader } from '../../dist/stores/open-store.js';
import { bin } from '../support/cli.ts';
import { root } from '../support/files.ts';
import * as cluster from './cluster/index.mjs';

export const example = (name: string) => join(root, 'docs/examples', name);
export const program = (name: string) => join(import.meta.dirname, 'programs', name);

/** It goes with the cluster's folder, and so stays for a look when a test fails. */
export const newFolder = () => mkdtempSync(join(cluster.home, 'test-'));

/** Rejects unless the command succeeds. */
export const leister = (...args: string[]) => promisify(execFile)(process.execPath, [bin, ...args]);
export const onCluster = (...args: string[]) => leister(...args, '--nimbus', cluster.address);

export async function killTopologies(...names: string[]) {
  await Promise.allSettled(names.map((name) => onCluster('kill', name, '--delay', '0')));
  await cluster.waitFor('the workers to end', () => names.flatMap(cluster.workersOf).length === 0);
}

export async function read<T>(state: string, use: (reader: any) => Promise<T>) {
  const reader = await openReader(state);
  return use(reader).finally(() => reader.close());
}

export const headOf = (state: string) => read<any>(state, (reader) => reader.head());

/** A state's rows and its dead letters, as sorted text. */
export const contentOf = (state: string, name: string) =>
  read(state, async (reader) => {
    const rows = [];
    for await (const page of reader.query(name)) {
      for (const { key, start, value } of page)
        rows.push(JSON.stringify([JSON.parse(key), start, JSON.parse(value)]));
    }
    const letters = (await reader.letters({ afterId: 0, limit: 100_000 })).map(
      ({ reason, origin, row }: any) => `${reason} ${origin} ${row}`,
    );
    return { rows: rows.sort(), letters: letters.sort() as string[] };
  });

/** The whole lines of a file, sorted: tasks write a txid's rows side by side. */
export const linesOf = (path: string) =>
  existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1).sort() : [];

/** The Node process in which a component last logged, and its worker. */
export function whereIs(name: string, component: string) {
  const logged = [...cluster.workerLogs(name).matchAll(new RegExp(`pid:(\\d+), name:${component} `, 'g'))];
  for (const [, pid] of logged.reverse()) {
    const worker = cluster.workersOf(name).find(({ tasks }: any) => tasks.includes(Number(pid)));
    if (worker) return { pid: Number(pid), worker };
  }
  return expect.unreachable(`No "${component}" of ${name} runs.`);
}
