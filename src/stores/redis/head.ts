// The head of a state: one hash, whose fields hold JSON.
import type { Declared, Head } from '../../contracts/store.ts';
import { escaped, type Rewind } from '../text-rows.ts';

export interface HeadFields extends Head {
  readonly format: number;
  /** Raised by every change, so that older data is recognised. */
  readonly revision: number;
  readonly names: readonly Declared[];
  readonly letterIdMax: number;
  readonly rewinds: readonly Rewind[];
  readonly [table: `${'size' | 'count'}:${string}`]: number | undefined;
  readonly [text: `${'mark' | 'note'}:${string}`]: string | undefined;
}

export const NOTE = 'note:';

export const noteFields = (key: string, text: string | undefined): Partial<HeadFields> =>
  ({ [NOTE + escaped(key)]: text }) as Partial<HeadFields>;

export const markField = (sink: string): `mark:${string}` => `mark:${escaped(sink)}`;

export const markFields = (marks: readonly [sink: string, mark: string | undefined][]): Partial<HeadFields> =>
  Object.fromEntries(marks.map(([sink, mark]) => [markField(sink), mark])) as Partial<HeadFields>;

/** Names and values in turn. An empty value, for `undefined`, removes its field. */
export const listOfFields = (fields: Partial<HeadFields>): string[] =>
  Object.entries(fields).flatMap(([name, value]) => [name, JSON.stringify(value) ?? '']);

export function fieldsOfList(list: readonly string[]): HeadFields {
  const fields: Record<string, unknown> = {};
  for (let i = 0; i < list.length; i += 2) fields[list[i]!] = JSON.parse(list[i + 1]!);
  return fields as unknown as HeadFields;
}
