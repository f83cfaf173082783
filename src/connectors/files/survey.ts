// Keeps track of the files that a pattern matches, and of those that have left it.
import { basename, dirname, join } from 'node:path';
import { Found, realPathOf } from './found.ts';
import { entryAt, type Scan, scan } from './scan.ts';
import { FolderWatch } from './watch.ts';

/** Up to this many files are all looked at in each listing. More are watched. */
const UNWATCHED_MAX = 256;
/** A network file system tells of no changes, so all files are still looked at, in this share of the time. */
const SWEEP_SHARE = { watched: 0.005, unwatched: 0.1 };
/** The files written last are looked at in each listing, for as long as this. */
const RECENT_MS = 60_000;

export class Survey {
  /** In order of name. A file with two names is given once. */
  files: readonly Found[] = [];
  readonly #pattern: string;
  readonly #watch = new FolderWatch();
  #found = new Map<string, Found>();
  #scan: Scan = { paths: [], folders: [] };
  #matched = new Set<string>();
  /** From the paths under which the system reports changes, where links make those differ. */
  #aliases = new Map<string, string>();
  /** The folders in which the files really are. */
  #homes = new Set<string>();
  #recent = new Set<string>();
  #sweepAtMs = 0;
  #isDistrusted = false;

  constructor(pattern: string) {
    this.#pattern = pattern;
  }

  at(path: string): Found | undefined {
    return this.#found.get(path);
  }

  matches(path: string): boolean {
    return this.#matched.has(path);
  }

  /** Adds a file outside the pattern, until a look no longer names it. */
  add(file: Found): void {
    this.#found.set(file.path, file);
    this.#recent.add(file.path);
  }

  /** Makes the next look read the folders again, and look at a file that was not as it had seemed. */
  distrust(path: string | undefined): void {
    this.#isDistrusted = true;
    if (path) this.#recent.add(path);
  }

  /** Says whether anything has changed. A file that has not is the same object as before. */
  async look(outside: () => Iterable<string>): Promise<boolean> {
    const heard = this.#sweepAtMs > 0 ? await this.#watch.take() : undefined;
    const [startMs, dueMs] = [performance.now(), this.#sweepAtMs];
    const sweeps = !heard || startMs >= dueMs;
    // A look that throws has lost what was heard.
    this.#sweepAtMs = 0;
    const stale = new Set(this.#recent);
    for (const path of heard?.paths ?? []) stale.add(this.#aliases.get(path) ?? path);
    const rescans = sweeps || heard.renamed || this.#isDistrusted;
    this.#isDistrusted = false;
    const changed = rescans ? this.#rescan(outside(), sweeps ? undefined : stale) : this.#refresh(stale);
    const tookMs = performance.now() - startMs;
    if (changed) this.#arrange();
    if (this.#found.size <= UNWATCHED_MAX) this.#watch.close();
    else if (!(rescans && this.#cover(changed))) {
      const share = SWEEP_SHARE[this.#watch.isComplete ? 'watched' : 'unwatched'];
      this.#sweepAtMs = sweeps ? startMs + tookMs / share : dueMs;
    }
    return changed;
  }

  close(): void {
    this.#watch.close();
  }

  #rescan(outside: Iterable<string>, stale: ReadonlySet<string> | undefined): boolean {
    const [before, found] = [this.#found, new Map<string, Found>()];
    const now = scan(this.#pattern);
    let changed = false;
    for (const path of [...now.paths, ...outside]) {
      const known = before.get(path);
      const file = known && stale && !stale.has(path) ? known : lookAt(path, known);
      if (file) found.set(path, file);
      changed ||= file !== known;
    }
    [this.#found, this.#scan, this.#matched] = [found, now, new Set(now.paths)];
    return changed || found.size !== before.size;
  }

  #refresh(stale: ReadonlySet<string>): boolean {
    let changed = false;
    for (const path of stale) {
      const known = this.#found.get(path);
      const file = known && lookAt(path, known);
      if (file === known) continue;
      changed = true;
      if (file) this.#found.set(path, file);
      else this.#found.delete(path);
    }
    for (const path of this.#recent)
      if (!((this.#found.get(path)?.ageMs ?? Infinity) < RECENT_MS)) this.#recent.delete(path);
    return changed;
  }

  #arrange(): void {
    const seen = new Set<string>();
    const files: Found[] = [];
    for (const path of this.#scan.paths) {
      const file = this.#found.get(path);
      if (file && (file.inode === '0' || seen.size < seen.add(file.id).size)) files.push(file);
    }
    this.files = files;
    const sinceMs = Date.now() - RECENT_MS;
    const recent = [...this.#found.values()].filter(({ modifiedMs }) => modifiedMs > sinceMs);
    recent.sort((a, b) => b.modifiedMs - a.modifiedMs);
    this.#recent = new Set(recent.slice(0, UNWATCHED_MAX).map(({ path }) => path));
  }

  /** Watches the folders of the pattern, and those that links lead to. Says whether any is new. */
  #cover(changed: boolean): boolean {
    const real = new Map(this.#scan.folders.map((folder) => [folder, realPathOf(folder)]));
    if (changed) {
      this.#aliases = new Map();
      for (const file of this.#found.values()) {
        if (file.real === file.path) continue;
        this.#aliases.set(file.real, file.path);
        this.#aliases.set(join(real.get(dirname(file.path)) ?? '', basename(file.path)), file.path);
      }
      this.#homes = new Set([...this.#found.values()].map((file) => dirname(file.real)));
    }
    return this.#watch.cover(new Set([...real.values(), ...this.#homes]));
  }
}

function lookAt(path: string, known: Found | undefined): Found | undefined {
  const entry = entryAt(path);
  if (!entry?.stats.isFile()) return undefined;
  return known?.isStillValid(entry) ? known : new Found(entry);
}
