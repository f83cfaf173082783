// Stored: a timer as a line. Its key is its time, its phase and the timer's own key, and its subkey is the timer's id.
import type { Phase } from '../../../contracts/operator.ts';
import type { StoredTimer } from '../../../contracts/store.ts';
import { partsOf } from './entry-lines.ts';
import type { Line, LineBuffer } from './lines.ts';
import { placeOf, placesOf, type Places } from './places.ts';

const TIME_LENGTH = 16;
/** Starts every value, so that a timer without one is no deletion. */
const SET = '=';

const bits = Buffer.alloc(8);

/** Makes a double's bytes sort as the numbers do, or undoes that. */
function flip(isNegative: boolean): void {
  if (isNegative) for (let i = 0; i < 8; i++) bits[i]! ^= 0xff;
  else bits[0]! ^= 0x80;
}

/** Neighbours often have one time. */
let last = { time: NaN, text: '' };

function keyOf({ time, phase, key }: StoredTimer): string {
  if (time !== last.time) {
    bits.writeDoubleBE(time + 0);
    flip(time < 0);
    last = { time, text: bits.toString('hex') };
  }
  return last.text + phase + key;
}

export const placesOfTimers = (timers: readonly StoredTimer[]): Places =>
  placesOf(
    timers.map(keyOf),
    timers.map(({ id }) => id),
  );

export function writeTimerValue(lines: LineBuffer, { value }: StoredTimer): void {
  lines.text(SET);
  if (value !== null) lines.text(value);
}

/** The least bound above a timer. */
export const boundAfter = (timer: StoredTimer): string =>
  `${placeOf(keyOf(timer), timer.id)}${timer.id === '' ? '\t' : ''} `;

export const phaseOf = ({ bytes, start }: Line): Phase => (bytes[start + TIME_LENGTH]! - 0x30) as Phase;

export function timerOf(line: Line): StoredTimer {
  const [key, id, rest] = partsOf(line);
  bits.write(key.slice(0, TIME_LENGTH), 'hex');
  flip(bits[0]! < 0x80);
  const value = rest.slice(SET.length) || null;
  return { time: bits.readDoubleBE(), phase: phaseOf(line), key: key.slice(TIME_LENGTH + 1), id, value };
}
