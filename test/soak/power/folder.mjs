// Reads a real folder, and lays images out in it.
import * as fs from 'node:fs';
import { join } from 'node:path';

/** Parents come first. A folder has no `bytes`. */
export function readFolder(root) {
  return pathsIn(root).map((path) => ({
    path,
    bytes: fs.statSync(join(root, path)).isFile() ? fs.readFileSync(join(root, path)) : undefined,
  }));
}

const pathsIn = (root) => fs.readdirSync(root, { recursive: true }).sort();

export function writeFolder(root, image) {
  fs.mkdirSync(root, { recursive: true });
  for (const { path, bytes } of image) {
    if (bytes) fs.writeFileSync(join(root, path), bytes);
    else fs.mkdirSync(join(root, path), { recursive: true });
  }
}

/**
 * Gives a function that replaces what `root` holds with an image. A power cut changes no path or inode number, and a
 * state remembers both. So the recorded files, `nodes` by path, are used again, and wait in `spare` in between.
 */
export function imageLayer(root, nodes, spare) {
  const nodeByInode = new Map([...nodes].map(([path, node]) => [fs.statSync(path).ino, node]));
  fs.mkdirSync(spare);
  return (image) => {
    for (const path of pathsIn(root)) {
      const stats = fs.statSync(join(root, path));
      const node = stats.isFile() && nodeByInode.get(stats.ino);
      if (node) fs.renameSync(join(root, path), join(spare, String(node)));
    }
    for (const name of fs.readdirSync(root)) fs.rmSync(join(root, name), { recursive: true });
    for (const entry of image) {
      const kept = join(spare, String(entry.node));
      if (entry.bytes && fs.existsSync(kept)) fs.renameSync(kept, join(root, entry.path));
      writeFolder(root, [entry]);
    }
  };
}
