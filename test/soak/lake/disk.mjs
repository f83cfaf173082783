import { existsSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';

/** A folder on this disk, with the methods that the servers' `newFolder` gives. `list` goes into folders below. */
export function diskFolder(root) {
  const list = (folder) =>
    readdirSync(join(root, folder), { withFileTypes: true }).flatMap((entry) =>
      entry.isDirectory() ? list(`${folder}${entry.name}/`) : folder + entry.name,
    );
  return {
    url: root,
    list: async (folder = '') => (existsSync(join(root, folder)) ? list(folder) : []),
    read: async (name) => readFileSync(join(root, name)),
    remove: async (name) => rmSync(join(root, name)),
  };
}
