// Pieces wait for their commit on the server, in one hash, which every recovery removes.
import { randomUUID } from 'node:crypto';
import { groups } from '../../base/groups.ts';
import type { Fence, WriteSet } from '../../contracts/store.ts';
import { textOf } from '../rules.ts';
import { withLength, type Namespace } from './namespace.ts';
import { inGroups, type Operation, type Operations } from './operations.ts';
import { LETTERS, outboxTable } from '../text-rows.ts';
import { STAGE } from './writing-scripts.ts';

/** An operation whose list is in a field of that hash. The rows of `parts` and `letters` get their ids in the commit. */
export interface StagedOperation extends Omit<Operation, 'list'> {
  readonly field: string;
  readonly length: number;
}

/** Under a stale fence nothing is stored, since it could never be committed. */
export async function stagePiece(
  space: Namespace,
  { owner, attempt }: Fence,
  operations: Operations,
  { outbox = [], letters = [] }: WriteSet,
): Promise<StagedOperation[]> {
  const unnumbered = (kind: string, table: string, texts: readonly string[]): Operation[] =>
    inGroups(texts).map((list) => ({ kind, table, list }));
  const all = [
    ...operations.all,
    ...groups(outbox, ({ sink }) => sink).flatMap((parts) =>
      unnumbered(
        'parts',
        outboxTable(parts[0]!.sink),
        parts.map(({ rows }) => textOf(rows)),
      ),
    ),
    ...unnumbered(
      'letters',
      LETTERS,
      letters.map((letter) => JSON.stringify(letter)),
    ),
  ];
  const id = randomUUID();
  const staged = all.map(({ kind, table, list }, i) => ({
    kind,
    table,
    field: `${id} ${i}`,
    length: list.length,
  }));
  const lists = all.flatMap(({ list }, i) => [staged[i]!.field, ...withLength(list)]);
  await space.run(STAGE, [JSON.stringify(owner), String(attempt), ...lists]);
  return staged;
}
