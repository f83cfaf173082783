// Reading a whole file for damage.
import { compareText } from '../../base/key.ts';
import type { Connection } from './connection.ts';
import { corrupt, damageOf, explain } from './errors.ts';
import { checkTotal, readHead, TOTAL } from './head.ts';
import { TABLES } from './tables.ts';
import type { Layer } from './tree/layer.ts';
import { END, START } from './tree/lines.ts';
import { RowLayer } from './tree/row-layer.ts';
import { Tree } from './tree/tree.ts';

function auditTree({ file, id, what }: Tree): void {
  const totalOf = (table: string): number => file.value(`SELECT ${TOTAL} FROM ${table} WHERE tree = ?`, id)!;
  checkTotal(file, id, totalOf('spans') + totalOf('blocks') + totalOf('pack_uses'), what);
}

/** Proves that every checksum in the file is of the head's commit. It reads no entry, so it is quick. */
export function auditFile(file: Connection): void {
  for (const table of TABLES) table.audit(file);
  Tree.allOf(file).forEach(auditTree);
}

function readLayer(layer: Layer, from: string, to: string): void {
  for (let at = from; compareText(at, to) < 0;) at = layer.covering(at).end;
}

function readTree(tree: Tree): void {
  readLayer(tree.base, START, END);
  if (tree.base instanceof RowLayer) tree.base.audit();
  for (const run of tree.runs) {
    readLayer(tree.linesOf(run), run.first, run.end);
    if (tree.hasKeys) readLayer(tree.filtersOf(run), run.first, run.end);
  }
  tree.packs.audit();
  auditTree(tree);
}

export function checkPages(file: Connection): void {
  const said = file.value<string>('PRAGMA integrity_check(1)')!;
  if (said !== 'ok') throw corrupt(file.path, `SQLite finds: ${said.split('\n').at(-1)}`);
}

/** What is damaged, in words, one for each part. The caller holds the file's reads to one commit. */
export function findDamage(file: Connection, checks: readonly (() => void)[] = checksOf(file)): string[] {
  const found = new Set<string>();
  for (const check of checks) {
    try {
      check();
    } catch (error) {
      const damage = damageOf(explain(error, file.path));
      if (damage === undefined) throw error;
      found.add(damage);
    }
  }
  return [...found];
}

function checksOf(file: Connection): (() => void)[] {
  let trees: Tree[] = [];
  findDamage(file, [() => (trees = Tree.allOf(file))]);
  return [
    () => readHead(file),
    ...TABLES.map((table) => () => {
      for (const row of table.iterate(file)) void row;
    }),
    ...trees.map((tree) => () => readTree(tree)),
    () => checkPages(file),
  ];
}
