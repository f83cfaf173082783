// When two keys are one. The unique index decides, by a collation and an operator class that need not be its column's.
import type { Database } from '../../io/postgres/database.ts';

/** How one key column is compared, as SQL. */
export interface Comparison {
  /** What follows a value: a cast, and a collation. */
  readonly as: string;
  readonly equals: string;
  readonly less: string;
  /** Equal values may be spelt differently. */
  readonly isLoose: boolean;
}

/** One for each column of the key, in its order. */
export type Equality = readonly Comparison[];

interface KeyColumn {
  readonly name: string;
  readonly sql: string;
  /** Its type without domains or length. */
  readonly base: string;
  /** A COLLATE clause, or nothing. */
  readonly collate: string;
}

interface IndexColumn extends Omit<Comparison, 'as'> {
  readonly index: string;
  readonly name: string;
  /** What the operators take, unless that is any type of a kind. */
  readonly type: string | null;
  readonly collate: string;
}

/** An expression for the COLLATE clause of a collation's oid. */
export const collateText = (oid: string): string =>
  `coalesce((SELECT format(' COLLATE %s.%I', collnamespace::regnamespace, collname) FROM pg_collation WHERE oid = ${oid}), '')`;

const operatorText = (strategy: number): string =>
  `(SELECT format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname) FROM pg_amop JOIN pg_operator o ON o.oid = amopopr
    WHERE amopfamily = opcfamily AND amoplefttype = opcintype AND amoprighttype = opcintype AND amopstrategy = ${strategy})`;

// An operator class has the support function 4 if its equal values have equal bytes, given a deterministic collation.
const INDEX_COLUMNS = `
  SELECT relname AS index, attname AS name, ${collateText('part.coll')} AS collate,
    ${operatorText(3)} AS equals, ${operatorText(1)} AS less,
    (SELECT format_type(oid, -1) FROM pg_type WHERE oid = opcintype AND typtype <> 'p') AS type,
    opcintype = 'bpchar'::regtype OR EXISTS (SELECT FROM pg_collation WHERE oid = part.coll AND NOT collisdeterministic)
      OR NOT EXISTS (SELECT FROM pg_amproc WHERE amprocfamily = opcfamily AND amprocnum = 4) AS "isLoose"
  FROM pg_class JOIN pg_index ON indexrelid = pg_class.oid,
    unnest(indkey::int2[], indclass::oid[], indcollation::oid[]) part (number, class, coll), pg_attribute, pg_opclass
  WHERE relnamespace = quote_ident($1)::regnamespace AND relname = ANY ($2)
    AND attrelid = indrelid AND attnum = part.number AND pg_opclass.oid = part.class
  ORDER BY relname`;

/** Keys are one if any of these says so. Throws the server's 42P10 if no unique index fits the key. */
export async function equalitiesOf(
  db: Database,
  table: string,
  key: readonly KeyColumn[],
): Promise<Equality[]> {
  const list = key.map(({ sql }) => sql).join();
  // Only the planner knows which indexes fit, also under a view.
  const [explained] = await db.query<{ 'QUERY PLAN': string }>(
    `EXPLAIN (VERBOSE, FORMAT JSON) INSERT INTO ${table} (${list}) SELECT ${list} FROM ${table} ON CONFLICT (${list}) DO NOTHING`,
  );
  const [{ Plan: plan }] = JSON.parse(explained!['QUERY PLAN']) as [
    { Plan: { Schema: string; 'Conflict Arbiter Indexes'?: string[] } },
  ];
  const indexes = plan['Conflict Arbiter Indexes'] ?? [];
  const parts = await db.query<IndexColumn>(INDEX_COLUMNS, [plan.Schema, indexes]);
  const all = (indexes.length > 0 ? indexes : ['']).map((index) =>
    key.map(({ name, base, collate }): Comparison => {
      const part = parts.find((part) => part.index === index && (part.name === name || key.length === 1));
      // A view has renamed the column, so only its own collation is known.
      if (!part) return { as: `::${base}${collate}`, equals: '=', less: '<', isLoose: true };
      return { ...part, as: `::${part.type ?? base}${part.collate}` };
    }),
  );
  // An index adds nothing if it takes for one key only what another does too.
  const covers = (wide: Equality, narrow: Equality): boolean =>
    narrow.every(
      ({ isLoose, as, equals }, i) => !isLoose || (wide[i]!.as === as && wide[i]!.equals === equals),
    );
  return all.reduce<Equality[]>(
    (kept, next) =>
      kept.some((one) => covers(one, next)) ? kept : [...kept.filter((one) => !covers(next, one)), next],
    [],
  );
}
