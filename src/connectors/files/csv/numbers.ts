// Numbers as people write them. `Number` alone takes '', '0x10' and 'Infinity', and none of the local forms.
import { DECIMAL_DIGITS_MAX, isDecimal, plainDecimal } from '../../../base/decimal.ts';

export type DecimalMark = '.' | ',';

/** Thousands, or India's lakhs and crores, with one kind of separator throughout. */
const grammar = (decimal: string, thousands: string): RegExp =>
  new RegExp(
    `^(?:\\d*|[1-9]\\d{0,2}([${thousands} '’\u00a0\u2009\u202f])(?:(?:\\d{3}\\1)*|(?:\\d{2}\\1)+)\\d{3})` +
      `(?:[${decimal}]\\d*)?(?:[eE][-+]?\\d+)?$`,
  );

const GRAMMARS = { '.': grammar('.', ','), ',': grammar(',', '.') };
const LENGTH_MAX = 1000;

/** The number as JavaScript writes it, if the text is one under this decimal mark. */
function canonical(cell: string, decimal: DecimalMark): string | undefined {
  if (cell.length > LENGTH_MAX) return undefined;
  const narrow = cell.replace(/[！-～]/g, (wide) => wide.normalize('NFKC'));
  // A spreadsheet's accounting format writes zero as a dash beside the currency sign.
  if (/^(\p{Sc}\s*[-–]|[-–]\s*\p{Sc})$/u.test(narrow)) return '0';
  let text = narrow.replace('−', '-').replace(/\s*\p{Sc}\s*/u, (sign, at: number) => {
    const isInside = /\d/.test(narrow.slice(0, at)) && /\d/.test(narrow.slice(at + sign.length));
    // A cent sign would change the unit.
    return isInside || sign.includes('¢') ? sign : '';
  });
  // A dash in place of the decimals, as in "100,-", stands for none of them and is no minus sign.
  text = text.replace(/(?<=\d[.,])(?:--?|[–—])(?=\)?$)/, '');
  let sign = '';
  const negative = /^-(.+)$|^\((.+)\)$|^(.+)-$/.exec(text);
  if (negative) [sign, text] = ['-', negative[1] ?? negative[2] ?? negative[3]!];
  else if (text.startsWith('+')) text = text.slice(1);
  if (!/^[.,]?\d/.test(text) || !GRAMMARS[decimal].test(text)) return undefined;
  const [whole, fraction] = text.split(decimal) as [string, string?];
  return sign + whole.replace(/[^\deE+-]/g, '') + (fraction === undefined ? '' : `.${fraction}`);
}

const PLAIN = { '.': /^-?\d{1,15}(?:\.\d+)?$/, ',': /^-?\d{1,15}$/ };

export function readNumber(text: string, decimal: DecimalMark): number | undefined {
  // Adding zero makes "-0.00" plain 0.
  if (PLAIN[decimal].test(text)) return Number(text) + 0;
  const digits = canonical(text, decimal);
  const number = Number(digits);
  const isRounded = Math.abs(number) > Number.MAX_SAFE_INTEGER && !/e/i.test(digits!);
  return Number.isFinite(number) && !isRounded ? number + 0 : undefined;
}

export function readBigint(text: string, decimal: DecimalMark): bigint | undefined {
  const whole = /^(-?\d+)(?:\.0*)?$/.exec(canonical(text, decimal) ?? '')?.[1];
  return whole === undefined ? undefined : BigInt(whole);
}

/** Every digit is kept, trailing zeros too. */
export function readDecimal(text: string, decimal: DecimalMark): string | undefined {
  // What needs no translation may be longer than any other cell, so that every decimal that was written reads back.
  const isBare = decimal === '.' ? isDecimal(text) : PLAIN[decimal].test(text);
  return plainDecimal(isBare ? text : (canonical(text, decimal) ?? ''));
}

/** Why a cell is not a number, when there is more to say than that. */
export function adviseOnNumber(text: string, type: 'number' | 'bigint' | 'decimal'): string {
  if (text.endsWith('%')) return "A percentage could be read in two ways, so read the column as 'string'.";
  if (type === 'number' && /^-?\d{16,}$/.test(text)) return "It is beyond 2^53; read the column as 'bigint'.";
  if (type === 'bigint' && /^-?\d([.,]\d+)?e\+?\d+$/i.test(text)) return 'A spreadsheet may have rounded it.';
  if (type === 'decimal' && isDecimal(text))
    return `It has over ${DECIMAL_DIGITS_MAX} digits on one side of the point.`;
  return '';
}
