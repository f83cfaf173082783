// Hears from the system which files have changed, so that the others need no look.
import { type FSWatcher, statSync, watch } from 'node:fs';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';

export interface Heard {
  readonly paths: Set<string>;
  /** A name has come or gone. */
  renamed: boolean;
}

export class FolderWatch {
  /** Whether every folder is watched. A system limits how many can be. */
  isComplete = true;
  #watchers = new Map<string, FSWatcher>();
  #heard: Heard = { paths: new Set(), renamed: false };

  /** Takes real paths. Says whether any is new, in which case changes in it may have gone unheard. */
  cover(folders: ReadonlySet<string>): boolean {
    const before = this.#watchers;
    this.#watchers = new Map();
    this.isComplete = true;
    let hasNew = false;
    for (const folder of folders) {
      try {
        // A folder that is made anew under the same name needs a new watcher.
        const { ino, birthtimeMs } = statSync(folder);
        const id = `${ino}:${birthtimeMs}:${folder}`;
        this.#watchers.set(id, before.get(id) ?? this.#watch(folder));
        if (!before.delete(id)) hasNew = true;
      } catch {
        this.isComplete = false;
      }
    }
    for (const watcher of before.values()) watcher.close();
    return hasNew;
  }

  /** What has changed since the last call. */
  async take(): Promise<Heard> {
    // One turn may start after the loop has polled for events.
    await nextTurn();
    await nextTurn();
    const heard = this.#heard;
    this.#heard = { paths: new Set(), renamed: false };
    return heard;
  }

  close(): void {
    this.cover(new Set());
  }

  #watch(folder: string): FSWatcher {
    return watch(folder, { persistent: false }, (event, name) => {
      if (name) this.#heard.paths.add(join(folder, name));
      if (event === 'rename') this.#heard.renamed = true;
    }).on('error', () => (this.isComplete = false));
  }
}
