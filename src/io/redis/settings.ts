// Whether a server is set up to keep what it has acknowledged.
import type { RedisConnection } from './connection.ts';
import { RedisRefusal } from './errors.ts';

const DURABLE = { appendonly: 'yes', appendfsync: 'always', 'no-appendfsync-on-rewrite': 'no' };

/** Gives the warnings that apply. `what` is what a crash of the server would lose, such as "commits". */
export async function warningsAbout(connection: RedisConnection, what: string): Promise<string[]> {
  const at = `WARNING: Redis at ${connection.address.shown}`;
  const names = [...Object.keys(DURABLE), 'maxmemory', 'maxmemory-policy'];
  const reply = await connection.send<string[]>(['CONFIG', 'GET', ...names]).catch((error: unknown) => {
    // Hosted servers rename or deny CONFIG.
    if (error instanceof RedisRefusal) return [];
    throw error;
  });
  const settings = new Map(reply.flatMap((name, i) => (i % 2 === 0 ? [[name, reply[i + 1]!]] : [])));
  const warnings: string[] = [];
  if (names.some((name) => !settings.has(name))) {
    warnings.push(
      `${at} does not show its settings. It can lose ${what} unless it has appendonly yes, appendfsync always ` +
        'and maxmemory-policy noeviction.',
    );
  }
  const lacking = Object.entries(DURABLE).filter(([name, value]) => (settings.get(name) ?? value) !== value);
  if (lacking.length > 0) {
    const wanted = lacking.map((setting) => setting.join(' ')).join(' and ');
    warnings.push(`${at} can lose ${what} when it crashes. Set ${wanted}.`);
  }
  const policy = settings.get('maxmemory-policy');
  if (policy?.startsWith('allkeys') && settings.get('maxmemory') !== '0') {
    warnings.push(`${at} can evict ${what} when it is full (${policy}). Set maxmemory-policy noeviction.`);
  }
  return warnings;
}
