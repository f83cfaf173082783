// Runs programs under strace, and turns what they do in one folder into the events of disk.mjs.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, createReadStream, openSync, rmSync } from 'node:fs';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { createInterface } from 'node:readline';
import { ROOT } from './disk.mjs';

const CALLS = '/^(open|mkdir|rename|unlink)(at2?)?$|^(rmdir|write|pwrite64|ftruncate|fsync|fdatasync)$';
const HANG_MS = 300_000;

/** strace's -xx writes every byte of a string or path as \xNN. */
function bytesOf(text) {
  const codes = Buffer.from(text, 'latin1');
  const digit = (at) => (codes[at] & 15) + (codes[at] >> 6) * 9;
  const bytes = Buffer.allocUnsafe(text.length / 4);
  for (let i = 0; i < bytes.length; i++) bytes[i] = digit(4 * i + 2) * 16 + digit(4 * i + 3);
  return bytes;
}

const pathOf = (descriptor) => bytesOf(descriptor.match(/<(.*?)>/)?.[1] ?? '').toString();

export class Recording {
  events = [];
  /** The node that each path names now. */
  nodes = new Map();
  #root;
  #trace;
  #output;
  #next = ROOT + 1;
  #positions = new Map();

  /** What `root` holds at first, `contents`, is durable. `scratch` is a folder outside it. */
  constructor(root, contents, scratch) {
    [this.#root, this.#trace, this.#output] = [root, join(scratch, 'trace'), join(scratch, 'output')];
    this.nodes.set(root, ROOT);
    for (const { path, bytes } of contents) {
      const node = this.#create(join(root, path), !bytes);
      if (bytes) this.events.push({ type: 'write', node, at: 0, bytes });
    }
    const covers = this.events.length;
    for (const node of this.nodes.values()) this.events.push({ type: 'sync', node, covers });
  }

  /** Each line of JSON that the program prints is a `told` event. With `killAt`, it dies in place of that fsync. */
  async run(args, killAt) {
    const flags = ['-f', '-y', '-qq', '-xx', '-s', 2 ** 26, '-o', this.#trace, '-e', `trace=${CALLS}`];
    flags.push(killAt ? `--inject=fsync:signal=KILL:when=${killAt}` : '--seccomp-bpf');
    const output = openSync(this.#output, 'w');
    // With -D the program itself is the child, so that the time limit ends it.
    const child = spawn('strace', ['-D', ...flags, process.execPath, ...args], {
      cwd: this.#root,
      // Calls made through io_uring would not show.
      env: { ...process.env, UV_USE_IO_URING: '0' },
      stdio: ['ignore', output, 'pipe'],
      timeout: HANG_MS,
    });
    closeSync(output);
    let stderr = '';
    child.stderr.on('data', (text) => (stderr += text));
    const [code, signal] = await once(child, 'close');
    if (killAt ? signal !== 'SIGKILL' : code !== 0) {
      throw new Error(`${args.join(' ')} ended with ${signal ?? code}: ${stderr}`);
    }
    await this.#read();
    rmSync(this.#trace);
  }

  async #read() {
    const unfinished = new Map();
    for await (const line of createInterface({ input: createReadStream(this.#trace, 'latin1') })) {
      const [prefix, thread, resumed] = line.match(/^(\d+) +(<\.\.\. \w+ resumed>)?/);
      const before = resumed ? unfinished.get(thread) : { text: '', began: this.events.length };
      const text = before.text + line.slice(prefix.length);
      if (text.endsWith(' <unfinished ...>')) {
        unfinished.set(thread, { text: text.slice(0, text.lastIndexOf(' <')), began: before.began });
        continue;
      }
      const [, name, args, result] = text.match(/^(\w+)\((.*)\) += (\d.*)$/) ?? [];
      if (name) this.#call(name, args.split(', '), result, before.began);
    }
  }

  #call(name, args, result, began) {
    if (/^(open|mkdir|rename|unlink|rmdir)/.test(name)) return this.#callOnPaths(name, args, result);
    const path = pathOf(args[0]);
    const written = () => bytesOf(args[1].split('"')[1]).subarray(0, Number(result));
    if (path === this.#output) return this.events.push({ type: 'told', fact: JSON.parse(written()) });
    const node = this.nodes.get(path);
    if (node === undefined) return;
    // A sync counts from its end, and only for what was done before its start.
    if (name.endsWith('sync'))
      this.events.push({ type: 'sync', node, covers: began, path: relative(this.#root, path) || '.' });
    else if (name === 'ftruncate') this.events.push({ type: 'truncate', node, length: Number(args[1]) });
    else if (name === 'pwrite64')
      this.events.push({ type: 'write', node, at: Number(args[3]), bytes: written() });
    else {
      const at = this.#positions.get(args[0]);
      this.events.push({ type: 'write', node, at, bytes: written() });
      this.#positions.set(args[0], at + Number(result));
    }
  }

  #callOnPaths(name, args, result) {
    const [path, target] = args.flatMap((arg, i) =>
      arg[0] === '"' ? resolve(this.#root, pathOf(args[i - 1] ?? ''), String(bytesOf(arg.slice(1, -1)))) : [],
    );
    if (!path || !this.nodes.has(dirname(path))) return;
    if (name.startsWith('mkdir')) this.#create(path, true);
    else if (name.startsWith('open')) {
      const node = this.nodes.get(path) ?? this.#create(path, false);
      if (args.join().includes('O_TRUNC')) this.events.push({ type: 'truncate', node, length: 0 });
      this.#positions.set(result, 0);
    } else if (!target) this.#name([path]);
    else if (dirname(path) === dirname(target)) this.#name([target, this.nodes.get(path)], [path]);
    else throw new Error(`The recorder cannot follow a move from ${path} to another folder.`);
  }

  #create(path, isFolder) {
    const node = this.#next++;
    this.events.push({ type: 'create', node, isFolder });
    this.#name([path, node]);
    return node;
  }

  /** One atomic change to a folder. A path without a node is removed. */
  #name(...changes) {
    const names = changes.map(([path, node]) => [basename(path), node]);
    this.events.push({ type: 'name', node: this.nodes.get(dirname(changes[0][0])), names });
    for (const [path, node] of changes) {
      if (node === undefined) this.nodes.delete(path);
      else this.nodes.set(path, node);
    }
  }
}
