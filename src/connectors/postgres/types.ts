// What a column's type is made of, through any number of domains, arrays and composite types.
import type { Database } from '../../io/postgres/database.ts';
import type { ColumnKind } from './values.ts';

/** A type as a column or a domain has it. `type` is its SQL there, with its length or its fields. */
export interface TypeUse {
  readonly oid: string;
  readonly type: string;
}

interface Type {
  readonly oid: string;
  readonly sql: string;
  readonly isDomain: boolean;
  readonly notNull: boolean;
  /** What a domain is over, an array holds, or a composite type has as fields. Only fields have names. */
  readonly parts: readonly (TypeUse & { readonly name: string | null })[];
}

const PARTS = `
  SELECT NULL::name AS name, typbasetype AS oid, typtypmod AS modifier WHERE typtype = 'd'
  UNION ALL SELECT NULL, typelem, -1 WHERE typtype = 'b' AND typcategory = 'A'
  UNION ALL SELECT attname, atttypid, atttypmod FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped`;

const TYPES = `
  WITH RECURSIVE used (oid) AS (
    SELECT unnest($1::oid[]) UNION SELECT part.oid FROM used JOIN pg_type USING (oid), LATERAL (${PARTS}) part)
  SELECT oid::text, format_type(oid, -1) AS sql, typtype = 'd' AS "isDomain", typnotnull AS "notNull",
    (SELECT coalesce(json_agg(json_build_object('name', name, 'oid', part.oid::text, 'type', format_type(part.oid, modifier))), '[]')
     FROM (${PARTS}) part) AS parts
  FROM used JOIN pg_type USING (oid)`;

export class Types {
  readonly #types: ReadonlyMap<string, Type>;

  private constructor(types: readonly Type[]) {
    this.#types = new Map(types.map((type) => [type.oid, type]));
  }

  static async of(db: Database, uses: readonly TypeUse[]): Promise<Types> {
    const rows = await db.query<Omit<Type, 'parts'> & { parts: string }>(TYPES, [uses.map(({ oid }) => oid)]);
    return new Types(rows.map((row) => ({ ...row, parts: JSON.parse(row.parts) as Type['parts'] })));
  }

  /** The type under the domains, and whether one of them takes no NULL. */
  baseOf({ oid }: TypeUse): { sql: string; notNull: boolean } {
    const { sql, isDomain, notNull, parts } = this.#types.get(oid)!;
    if (!isDomain) return { sql, notNull: false };
    const base = this.baseOf(parts[0]!);
    return { sql: base.sql, notNull: notNull || base.notNull };
  }

  kindOf({ oid, type }: TypeUse): ColumnKind {
    const { sql, isDomain, parts } = this.#types.get(oid)!;
    const [first] = parts;
    // An array's fields, as in `interval day[]`, are those of its items.
    if (first?.name === null) return this.kindOf(isDomain ? first : { ...first, type });
    if (first) return new Map(parts.map((part) => [part.name!, this.kindOf(part)]));
    if (sql === 'point' || sql === 'circle') return 'shape';
    if (sql === 'interval')
      return `${/(year|month|day|hour|minute)(\[\])?$/.exec(type)?.[1] ?? 'second'}s` as ColumnKind;
    return (/^(json(?=b?$)|date$|time(stamp)?(?= with))/.exec(sql)?.[0] ?? 'other') as ColumnKind;
  }
}
