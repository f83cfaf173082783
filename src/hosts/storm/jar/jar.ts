import { zipSync } from 'fflate';

/** Storm unpacks a jar's `resources/`, and starts every task in that folder. */
export function jarOf(files: Iterable<readonly [path: string, content: Uint8Array | string]>): Uint8Array {
  const entries = Array.from(files, ([path, content]): [string, Uint8Array] => [
    `resources/${path}`,
    typeof content === 'string' ? Buffer.from(content) : content,
  ]);
  return zipSync(Object.fromEntries(entries), { level: 3 });
}
