// A disk that promises no more than POSIX: a file's data is durable after the file's sync, and a name after its
// folder's. Files and folders are numbered nodes. It knows nothing of what the files hold.
import { join } from 'node:path';

export const ROOT = 0;
const SECTOR = 512;

/** SQLite writes this file through a mapping, which a trace does not show. */
export const isMapped = (path) => path.endsWith('-shm');

export class Disk {
  /** For each node, what is `durable` (a Buffer, or a Map of names) and the changes that are `pending`. */
  #nodes = new Map([[ROOT, { durable: new Map(), pending: [] }]]);
  #count = 0;

  /** Takes a recording's events in order. A sync `covers` the changes among that many first events. */
  apply(event) {
    const index = this.#count++;
    const node = this.#nodes.get(event.node);
    if (event.type === 'create') {
      this.#nodes.set(event.node, { durable: event.isFolder ? new Map() : Buffer.alloc(0), pending: [] });
    } else if (event.type === 'sync') {
      const isCovered = (change) => change.index < event.covers;
      node.durable = changed(node.durable, node.pending.filter(isCovered));
      node.pending = node.pending.filter((change) => !isCovered(change));
    } else if (node) node.pending.push({ ...event, index });
  }

  /** The files and folders as a running program sees them, parents first. A folder has no `bytes`. */
  contents() {
    return [...this.#walk(ROOT, '', ({ durable, pending }) => changed(durable, pending))];
  }

  /** The files and folders as a power cut could leave them. */
  cut(random) {
    const left = ({ durable, pending }) =>
      changed(durable, durable instanceof Map ? someOf(pending, random) : damaged(pending, random));
    return [...this.#walk(ROOT, '', left)].flatMap((entry) => {
      if (!isMapped(entry.path)) return entry;
      return random() < 0.5 ? [] : { ...entry, bytes: entry.bytes.map(() => random() * 256) };
    });
  }

  *#walk(node, path, contentOf) {
    const content = contentOf(this.#nodes.get(node));
    if (!(content instanceof Map)) return yield { path, node, bytes: content };
    if (path) yield { path, node };
    for (const [name, child] of content) yield* this.#walk(child, join(path, name), contentOf);
  }
}

const endOf = (change) => (change.bytes ? change.at + change.bytes.length : change.length);

function changed(content, changes) {
  if (changes.length === 0) return content;
  if (content instanceof Map) {
    const names = new Map([...content, ...changes.flatMap((change) => change.names)]);
    return new Map([...names].filter(([, node]) => node !== undefined));
  }
  const bytes = Buffer.alloc(changes.reduce((most, change) => Math.max(most, endOf(change)), content.length));
  let length = content.copy(bytes);
  for (const change of changes) {
    if (change.type === 'write') change.bytes.copy(bytes, change.at);
    else if (change.length < length) bytes.fill(0, change.length, length);
    length = change.type === 'write' ? Math.max(length, endOf(change)) : change.length;
  }
  return bytes.subarray(0, length);
}

/** An even chance for each would hardly ever give the near misses, such as all but one. */
function someOf(items, random) {
  const pick = Math.floor(random() * items.length);
  const share = random();
  const ways = [
    () => false,
    () => true,
    (i) => i < pick,
    (i) => i >= pick,
    (i) => i !== pick,
    () => random() < share,
  ];
  const keeps = ways[Math.floor(random() * ways.length)];
  return items.filter((_, i) => keeps(i));
}

/** What reaches the disk of a file's unsynced changes. */
function damaged(pending, random) {
  const kept = someOf(random() < 0.5 ? pending : pending.flatMap(sectorsOf), random);
  if (random() < 0.5) {
    for (let i = kept.length - 1; i > 0; i--) {
      const other = Math.floor(random() * (i + 1));
      [kept[i], kept[other]] = [kept[other], kept[i]];
    }
  }
  // The length may get there without the data.
  const last = pending.findLast(({ type }) => type === 'write');
  if (last && random() < 0.5) kept.push({ type: 'write', at: endOf(last), bytes: Buffer.alloc(0) });
  return kept;
}

function sectorsOf(change) {
  if (change.type !== 'write') return change;
  const pieces = [];
  for (let at = change.at, end; at < endOf(change); at = end) {
    end = at - (at % SECTOR) + SECTOR;
    pieces.push({ type: 'write', at, bytes: change.bytes.subarray(at - change.at, end - change.at) });
  }
  return pieces;
}
