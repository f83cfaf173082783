// How a cell becomes a value of its column's type.
import { preview } from '../../../base/errors.ts';
import { adviseOnNumber, type DecimalMark, readBigint, readDecimal, readNumber } from './numbers.ts';
import type { ColumnSpec, ReadCsvOptions } from './options.ts';
import { adviseOnTime, type DateOrder, timeReader } from './times.ts';

export interface Column extends ColumnSpec {
  /** The two ways in which its cells may be written, when no option has decided which. */
  readonly rivals?: readonly [string, string];
  /** The way that an option has decided. */
  readonly convention?: string;
  /** Takes a cell without spaces around it. Gives `undefined` if it is no such value. */
  read(text: string, convention: string | undefined): unknown;
  isMissing(text: string): boolean;
  /** A number such as -999 stands for no value. */
  readonly mayMissNumbers: boolean;
}

const DECIMAL_MARKS = ['.', ','] as const;
const DATE_ORDERS = ['day-first', 'month-first'] as const;

const BOOLEANS = new Map<string, boolean>([
  ...'true t yes y 1 on wahr ja vrai oui verdadero sí vero sim waar'
    .split(' ')
    .map((word) => [word, true] as const),
  ...'false f no n 0 off falsch nein faux non falso não onwaar nee'
    .split(' ')
    .map((word) => [word, false] as const),
]);

/** What databases, spreadsheets, R and pandas write for no value. In text, a dash or "None" may be meant. */
const MISSING_TEXT = new Set(['NA', 'N/A', 'n/a', '#N/A', 'NULL', 'null', '\\N', 'NaN', 'nan', '<NA>']);
export const MISSING_VALUE: RegExp = /^(#?n\/?a|n\.a\.|<na>|\(?null\)?|nil|none|nan|nat|\\n|--?|[–—?.])$/i;

export async function columnOf(spec: ColumnSpec, { decimal, missing }: ReadCsvOptions): Promise<Column> {
  const usual = (text: string): boolean =>
    spec.type === 'string' ? MISSING_TEXT.has(text) : MISSING_VALUE.test(text);
  const base = {
    ...spec,
    isMissing: missing ? (text: string) => missing.includes(text) : usual,
    mayMissNumbers: spec.optional && (missing ?? []).some((text) => /\d/.test(text)),
  };
  switch (spec.type) {
    case 'string':
      return { ...base, read: (text) => text };
    case 'boolean':
      return { ...base, read: (text) => BOOLEANS.get(text.toLowerCase()) };
    case 'number':
    case 'bigint':
    case 'decimal': {
      const read = { number: readNumber, bigint: readBigint, decimal: readDecimal }[spec.type];
      const way = decimal ? { convention: decimal } : { rivals: DECIMAL_MARKS };
      return { ...base, ...way, read: (text, mark) => read(text, mark as DecimalMark) };
    }
    case 'time': {
      const readTime = await timeReader(spec);
      const read = (text: string, order: string | undefined): number | undefined => {
        const ms = readTime(text, order as DateOrder);
        return Number.isNaN(ms) ? undefined : ms;
      };
      return { ...base, read, rivals: spec.format === undefined ? DATE_ORDERS : undefined };
    }
  }
}

/** The cause of a dead letter for a cell that its column cannot take. */
export function complaint(column: Column, text: string, convention: string | undefined): string {
  const { name, type, rivals } = column;
  if (text === '' || column.isMissing(text)) {
    const what = text === '' ? 'is empty' : `has no value (${preview(text)})`;
    return `The column "${name}" ${what}. To allow that, give it the type '${type}?'.`;
  }
  const start = `The column "${name}" holds ${preview(text, 80)}, which is not a ${type}`;
  if ((rivals ?? DECIMAL_MARKS).some((other) => column.read(text, other) !== undefined)) {
    const way = type === 'time' ? `written ${convention}` : `with the decimal mark '${convention}'`;
    return `${start} ${way}, as the others are.`;
  }
  if (type === 'time') return `${start}. ${adviseOnTime(text, column.format)}`;
  if (type === 'boolean') return `${start} such as true, false, yes, no, 1 or 0.`;
  return `${start}. ${type === 'string' ? '' : adviseOnNumber(text, type)}`.trim();
}
