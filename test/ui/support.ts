import { get as httpGet } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { workspace } from '../e2e/workspace.ts';
import { launch, until } from '../support/cli.ts';

export const program = (name: string) => join(import.meta.dirname, 'programs', `${name}.mjs`);
export const HOUR = 3_600_000;
export const TOKEN = 'a-token-for-this-test';

export const lines = (orders: object[]) => orders.map((order) => `${JSON.stringify(order)}\n`).join('');

/** Starts a command that serves the dashboard, and waits until it says where. */
export async function serve(cwd: string, args: string[], token?: string) {
  const run = launch(args, { cwd, env: { ...process.env, LEISTER_UI_TOKEN: token } });
  const url = await until(() => {
    if (run.child.exitCode !== null) throw new Error(run.output.stderr);
    return /http:\/\/[\d.:]+\//.exec(run.output.stderr)?.[0];
  });
  // Not `fetch`, which does not let a test set the Host header.
  const request = (path: string, headers: object = token ? { authorization: `Bearer ${token}` } : {}) =>
    new Promise<{ status: number; text: string; body: any }>((resolve, reject) => {
      httpGet(url + path, { headers: { ...headers } }, async (response) => {
        const text = (await response.setEncoding('utf8').toArray()).join('');
        const isJson = response.headers['content-type']?.startsWith('application/json');
        resolve({ status: response.statusCode!, text, body: isJson && JSON.parse(text) });
      }).on('error', reject);
    });
  /** Polls until the overview passes the check, and gives it. */
  async function overview(check: (overview: any) => unknown = () => true) {
    return until(async () => {
      const { status, body } = await request('api/overview');
      return status === 200 && check(body) ? body : sleep(150);
    });
  }
  return { ...run, url, request, overview, get: async (path: string) => (await request(path)).body };
}

/** The shop pipeline, following its files. */
export async function shop(files: Record<string, string>, ...more: string[]) {
  const w = workspace(files);
  const args = ['run', program('shop'), '--state', 's.db', '--follow', '--ui', '0', ...more];
  return { w, ui: await serve(w.cwd, args) };
}

export const component = (overview: any, id: string) => overview.components.find((one) => one.id === id);
