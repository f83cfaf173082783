// Copies installed packages into a jar as they are. Bundled, they would miss their addons and data files.
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { dirname, join, posix } from 'node:path';

interface Manifest {
  readonly type?: string;
  readonly dependencies?: Readonly<Record<string, string>>;
  readonly optionalDependencies?: Readonly<Record<string, string>>;
  readonly peerDependencies?: Readonly<Record<string, string>>;
}

/** Needed only to install or compile. */
const TOOLS = /^(@types\/.*|typescript|prebuild-install|node-gyp|node-addon-api|nan)$/;
const UNUSED_FOLDER = /^(node_modules|\.git|\.deps|obj|obj\.target)$/;
const UNUSED_FILE = /\.(d\.[cm]?ts|map|c|cc|cpp|h|hpp|o|a|mk)$|^(readme|changelog|history)\.md$/i;

export function manifestOf(folder: string): Manifest | undefined {
  const path = join(folder, 'package.json');
  return existsSync(path) ? (JSON.parse(readFileSync(path, 'utf8')) as Manifest) : undefined;
}

export function needsOf(manifest: Manifest | undefined): string[] {
  const { dependencies, optionalDependencies, peerDependencies } = manifest ?? {};
  return Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies });
}

/** A folder and those above it, as far as the root or, from a relative path, ".". */
export function upwards(folder: string): string[] {
  return dirname(folder) === folder ? [folder] : [folder, ...upwards(dirname(folder))];
}

export class Packages {
  readonly #external: readonly string[];
  /** The installed folder of each place in the jar. */
  readonly #placed = new Map<string, string>();

  /** `external` are left out, also where another package needs them. */
  constructor(external: readonly string[]) {
    this.#external = external;
  }

  /** Adds the package in `folder` with all that it needs, and gives its place in the jar. */
  add(name: string, folder: string): string {
    for (let version = 1; ; version++) {
      const place = posix.join(version === 1 ? '' : `version-${version}`, 'node_modules', name);
      if (!this.#placed.has(place)) {
        this.#placed.set(place, folder);
        this.#addNeeds(place);
      }
      if (this.#placed.get(place) === folder) return place;
    }
  }

  /** As npm lays them out: at the top, or inside the package if it would find another version first. */
  #addNeeds(place: string): void {
    const folder = this.#placed.get(place)!;
    const added = needsOf(manifestOf(folder)).flatMap((name) => {
      if (TOOLS.test(name) || this.#external.includes(name)) return [];
      const found = upwards(folder)
        .map((above) => join(above, 'node_modules', name))
        .find(existsSync);
      if (!found) return [];
      const installed = realpathSync(found);
      const visible = upwards(place)
        .map((above) => this.#placed.get(posix.join(above, 'node_modules', name)))
        .find(Boolean);
      if (visible === installed) return [];
      const target = posix.join(visible ? place : '', 'node_modules', name);
      this.#placed.set(target, installed);
      return target;
    });
    for (const target of added) this.#addNeeds(target);
  }

  /** By their paths in the jar. */
  *files(): Generator<[path: string, content: Uint8Array]> {
    for (const [place, folder] of this.#placed) yield* filesIn(folder, place);
  }
}

function* filesIn(folder: string, place: string): Generator<[string, Uint8Array]> {
  for (const entry of readdirSync(folder, { withFileTypes: true })) {
    const [path, target] = [join(folder, entry.name), `${place}/${entry.name}`];
    if (entry.isDirectory()) {
      if (!UNUSED_FOLDER.test(entry.name)) yield* filesIn(path, target);
    } else if (!UNUSED_FILE.test(entry.name) && statSync(path, { throwIfNoEntry: false })?.isFile()) {
      yield [target, readFileSync(path)];
    }
  }
}
