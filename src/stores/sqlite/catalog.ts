// The names in a file, each with its trees.
import { assert } from '../../base/errors.ts';
import type { Declared } from '../../contracts/store.ts';
import { isInner } from '../../contracts/stored.ts';
import type { Connection } from './connection.ts';
import { NAMES, OUTBOX, PARTITIONS, type Name } from './tables.ts';
import { createTree, dropTree, keepViewInStep } from './tree/runs.ts';
import { Tree, type Part } from './tree/tree.ts';

export const findName = (file: Connection, name: string): Name | undefined =>
  NAMES.all(file).find((one) => one.name === name);

export function findTree(file: Connection, name: string, part: Part): Tree | undefined {
  const found = findName(file, name);
  return found && new Tree(file, found, part);
}

export function treeOf(file: Connection, name: string, part: Part): Tree {
  const tree = findTree(file, name, part);
  assert(tree, `the store was not told of "${name}"`);
  return tree;
}

export const declaredOf = ({ name, kind, detail, fields }: Name): Declared => ({
  ...{ name, kind, detail },
  ...(fields && { fields: { ...fields } }),
});

export function declare(file: Connection, { name, kind, detail, fields }: Declared): void {
  const known = findName(file, name);
  assert(!known || isInner(known) === isInner({ kind }), `"${name}" cannot become a ${kind} without a reset`);
  keepViewInStep(file);
  const id = known?.id ?? (NAMES.all(file).at(-1)?.id ?? 0) + 1;
  NAMES.replace(file, { id, name, kind, detail, fields, mark: known?.mark ?? null }, 'id = ?', id);
  if (!known) Tree.allOf(file, [{ id, name, kind }]).forEach(createTree);
}

export function setMark(file: Connection, name: string, mark: string | null): void {
  const known = findName(file, name);
  if (known) NAMES.replace(file, { ...known, mark }, 'id = ?', known.id);
}

export function rename(file: Connection, from: string, to: string): void {
  const known = findName(file, from);
  assert(known && !findName(file, to), `"${from}" cannot be renamed to "${to}"`);
  NAMES.replace(file, { ...known, name: to }, 'id = ?', known.id);
  for (const record of PARTITIONS.select(file, 'WHERE source = ?', from))
    PARTITIONS.insert(file, { ...record, source: to });
  PARTITIONS.remove(file, 'source = ?', from);
  const next = 'WHERE id > ? AND sink = ? ORDER BY id LIMIT 1';
  for (let part; ([part] = OUTBOX.select(file, next, part?.id ?? 0, from)) && part;)
    OUTBOX.replace(file, { ...part, sink: to }, 'id = ?', part.id);
}

export function dropName(file: Connection, name: string): void {
  const known = findName(file, name);
  if (!known) return;
  keepViewInStep(file);
  Tree.allOf(file, [known]).forEach(dropTree);
  NAMES.remove(file, 'id = ?', known.id);
}
