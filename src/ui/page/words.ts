// Numbers, times and data as the page shows them.
import { printable } from '../../base/printable.ts';
import type { Lag } from '../shapes.ts';

const DATA_LENGTH_MAX = 400;
const SHORT = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const FULL = new Intl.NumberFormat('en', { maximumFractionDigits: 3 });

export const grouped = (n: number): string => FULL.format(n);

export const short = (n: number): string =>
  SHORT.format(n < 10 ? Number(n.toFixed(1)) : Math.round(n)).replace('K', 'k');

export const plural = (n: number, noun: string): string => `${grouped(n)} ${noun}${n === 1 ? '' : 's'}`;

export const percent = (share: number): string => `${Math.round(share * 100)}%`;

export function bytes(n: number): string {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, n)) / 3));
  return `${Number((n / 1000 ** power).toPrecision(3))} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`;
}

export function lagText({ amount, unit, noun }: Lag): string {
  if (unit === 'bytes') return bytes(amount);
  return noun ? `${short(amount)} ${noun}${amount === 1 ? '' : 's'}` : short(amount);
}

export const quoted = (names: readonly string[]): string => names.map((name) => `“${name}”`).join(', ');

export function duration(ms: number): string {
  if (ms === 0) return '0 ms';
  if (ms < 1) return `${Number((ms * 1000).toPrecision(2))} µs`;
  if (ms < 999.5) return `${Number(ms.toFixed(ms < 10 ? 1 : 0))} ms`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 60) return `${Number((ms / 1000).toFixed(ms < 10_000 ? 1 : 0))} s`;
  const pair = (count: number, size: number, large: string, small: string): string =>
    `${grouped(Math.floor(count / size))} ${large}${count % size === 0 ? '' : ` ${count % size} ${small}`}`;
  if (seconds < 3600) return pair(seconds, 60, 'min', 's');
  if (seconds < 86_400) return pair(Math.floor(seconds / 60), 60, 'h', 'min');
  return pair(Math.floor(seconds / 3600), 24, 'd', 'h');
}

export const wholeSeconds = (ms: number): string => duration(Math.max(1, Math.round(ms / 1000)) * 1000);

/** By the server's clock, since the browser's may differ. */
export function ago(timeMs: number, nowMs: number): string {
  const seconds = Math.round((nowMs - timeMs) / 1000);
  return seconds < 1 ? 'just now' : `${duration(seconds * 1000)} ago`;
}

/** In UTC, as the commands show event time. */
export function eventTime(ms: number): string {
  const date = new Date(ms);
  return Number.isNaN(date.getTime())
    ? String(ms)
    : date
        .toISOString()
        .replace('T', ' ')
        .replace(/(\.000)?Z$/, '');
}

export const watermarkText = (ms: number): string => eventTime(Math.floor(ms / 1000) * 1000);

export function clipped(text: string, lengthMax: number = DATA_LENGTH_MAX): string {
  return printable(text.length > lengthMax ? `${text.slice(0, lengthMax)}…` : text);
}
