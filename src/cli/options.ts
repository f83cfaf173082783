// The options that several commands share, and the parsers of option values.
import { InvalidArgumentError, Option } from 'commander';

export type Format = 'table' | 'jsonl' | 'csv';

export type { LogFormat } from '../io/log-line.ts';

export interface ReadingOptions {
  readonly state?: string;
  readonly format?: Format;
}

export function formatOption(
  description = 'how to print (default: table on a terminal, otherwise jsonl)',
): Option {
  return new Option('--format <format>', description).choices(['table', 'jsonl', 'csv']);
}

export function logFormatOption(): Option {
  const option = new Option('--log-format <format>', 'how to write messages to stderr (default: text)');
  return option.choices(['text', 'json']);
}

export function argOption(): Option {
  return new Option('--arg <name=value>', 'a value for p.arg(name); may be repeated').argParser(
    pairs(String),
  );
}

export function onErrorOption(): Option {
  const option = new Option('--on-error <action>', 'what a throw in your code does (default: stop)');
  return option.choices(['stop', 'dead-letter']);
}

/** An unset shell variable must not fall back to some default. */
export function nonEmpty(text: string): string {
  if (text === '') throw new InvalidArgumentError('It must not be empty.');
  return text;
}

/** For a filter. If a second one replaced the first, a purge would take more than was meant. */
export function once(text: string, before: string | undefined): string {
  if (before !== undefined) throw new InvalidArgumentError('Give it only once.');
  return nonEmpty(text);
}

export function positiveInteger(text: string): number {
  const value = /^\d+$/.test(text) ? Number(text) : NaN;
  if (Number.isSafeInteger(value) && value > 0) return value;
  throw new InvalidArgumentError('It must be a whole number above zero.');
}

export function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new InvalidArgumentError('It must be a port from 1 to 65535, or 0 for any that is free.');
}

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

export function repeated(text: string, earlier: readonly string[] = []): string[] {
  return [...earlier, nonEmpty(text)];
}

/** Collects repeated `name=value` options. The last value of a name wins. */
export function pairs<V>(
  read: (text: string) => V,
): (text: string, earlier?: Record<string, V>) => Record<string, V> {
  return (text, earlier) => {
    const at = text.indexOf('=');
    if (at < 1) throw new InvalidArgumentError('Write a name, "=" and the value, with no spaces between.');
    return { ...earlier, [text.slice(0, at)]: read(text.slice(at + 1)) };
  };
}

/** Numbers, booleans, `null`, arrays and objects are read as JSON. Anything else is text. */
export function jsonOrText(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}
