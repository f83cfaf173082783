// Decimals as text. The plain form has no plus, exponent, leading zero or minus zero, and keeps its trailing zeros.

/** On each side of the point. It is the most that a PostgreSQL column can declare, and every number fits. */
export const DECIMAL_DIGITS_MAX = 1000;

const PLAIN = /^(?:0|-?[1-9]\d*)(?:\.\d+)?$/;
const DECIMAL = /^([-+]?)(?=\.?\d)(\d*)(?:\.(\d*))?(?:[eE]([-+]?\d+))?$/;

/** Whether the text has the form of a decimal, of whatever size. */
export const isDecimal = (text: string): boolean => DECIMAL.test(text);

/** The plain form, unless the text is no decimal or has too many digits. */
export function plainDecimal(text: string): string | undefined {
  if (text.length <= DECIMAL_DIGITS_MAX && PLAIN.test(text)) return text;
  const match = DECIMAL.exec(text);
  if (!match) return undefined;
  const [, sign, whole, fraction = '', exponent = '0'] = match;
  const digits = (whole + fraction).replace(/^0+/, '');
  const scale = fraction.length - Number(exponent);
  // Judged before any zero is written out, since an exponent can ask for billions.
  if (Math.max(scale, digits.length - scale) > DECIMAL_DIGITS_MAX) return undefined;
  if (digits === '') return withPoint('0', Math.max(scale, 0));
  return (sign === '-' ? '-' : '') + (scale < 0 ? digits + '0'.repeat(-scale) : withPoint(digits, scale));
}

/** Makes the last `scale` digits decimals. */
export function withPoint(digits: string, scale: number): string {
  if (scale === 0) return digits;
  const padded = digits.padStart(scale + 1, '0');
  return `${padded.slice(0, -scale)}.${padded.slice(-scale)}`;
}

/** How many decimals a plain form has. */
export function scaleOf(plain: string): number {
  const point = plain.indexOf('.');
  return point < 0 ? 0 : plain.length - point - 1;
}
