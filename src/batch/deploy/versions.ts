// A bolt's version is stored in its shape, so a release that knows no versions refuses one above the first.
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { Migration } from '../../contracts/program.ts';
import type { Declared } from '../../contracts/store.ts';
import { withVersion } from '../../contracts/stored.ts';
import { holdsEntries, type Deploy } from './deploy.ts';

/** Gives each declaration its version. One whose values must be migrated first keeps the `stored` one until then. */
export async function withVersions(
  { states, kept, store }: Deploy,
  declarations: readonly Declared[],
  stored: ReadonlyMap<string, number>,
  notices: string[],
): Promise<{ declare: Declared[]; migrations: Migration[] }> {
  const declare: Declared[] = [];
  const migrations: Migration[] = [];
  for (const entry of declarations) {
    const { name } = entry;
    const { version = 1, migrate } = states.find((state) => state.name === name)?.operator ?? {};
    const from = kept.has(name) ? stored.get(name)! : version;
    const detail = withVersion(entry.detail, version);
    if (from === version || !(await holdsEntries(store, name))) {
      declare.push({ ...entry, detail });
      continue;
    }
    if (from > version) {
      refuse(
        'STATE_SHAPE_CHANGED',
        `Cannot resume "${name}": its values have version ${from}, and the program's bolt has ${version}. To go back, ` +
          `give the older bolt version ${from + 1} and a migrate that undoes the change, or restore a savepoint.`,
      );
    }
    if (!migrate) {
      refuse(
        'STATE_SHAPE_CHANGED',
        `Cannot resume "${name}": its values have version ${from}, and the program's bolt has ${version}. Give it ` +
          `migrate(value, fromVersion), or run with ${option({ rebuild: [name] })} to compute them again.`,
      );
    }
    declare.push({ ...entry, detail: withVersion(entry.detail, from) });
    migrations.push({ name, from, detail });
    notices.push(`The values of "${name}" are migrated from version ${from} to ${version}, in one commit.`);
  }
  return { declare, migrations };
}
