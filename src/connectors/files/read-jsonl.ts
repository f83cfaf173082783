import type { StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf, refuse } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';
import type { Source } from '../../contracts/source.ts';
import { describeIssues, parseJson, parseTogether } from '../json.ts';
import { checkSchema } from '../options.ts';
import { type Chunk, DAMAGED, endsLine, type Parsed, type Rejected } from './format.ts';
import { FILE_OPTIONS, fileSource, type ReadFileOptions } from './source.ts';
import { isDamaged, repaired, splitLines } from './text.ts';

export interface ReadJsonlOptions<T = unknown> extends ReadFileOptions {
  /** Any Standard Schema, such as zod's or valibot's. Its output is the row; a line it refuses is a dead letter. */
  readonly schema?: StandardSchemaV1<unknown, T>;
}

/** One JSON value from each line that is not blank. Integers beyond 2^53 are read as bigints. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- as JSON.parse: without a schema nothing is known
export function readJsonl<T = any>(path: string, options: ReadJsonlOptions<T> = {}): Source<T> {
  const { schema } = options;
  return fileSource<T, never>(path, options, {
    name: 'readJsonl',
    kind: 'file-jsonl',
    check() {
      checkOptions(options, ['schema', ...FILE_OPTIONS], 'readJsonl');
      checkSchema('readJsonl', schema);
    },
    parse(chunk, _layout, limit) {
      const lines = splitLines(chunk.text);
      const parsed = parseLines(chunk, lines, limit);
      return schema
        ? validate(parsed, schema, (line) => lines[line - chunk.firstLine]!)
        : (parsed as Parsed<T, never>);
    },
    checkOverlong(start, name) {
      if (start.trimStart().startsWith('[')) refuseArray(name);
    },
    async reread(text) {
      const value = parseJson(text, () => {});
      const result = schema ? await schema['~standard'].validate(value) : { value: value as T };
      if (result.issues) refuse('UNREADABLE', describeIssues(result.issues));
      return [result.value];
    },
  });
}

type Values = Parsed<unknown, never>;

function parseLines(chunk: Chunk, lines: readonly string[], limit: number): Values {
  const { firstLine, damaged } = chunk;
  const rows: unknown[] = [];
  const numbers: number[] = [];
  const rejected: Rejected[] = [];
  const onBigint = (): void =>
    chunk.notice(`${chunk.name} has integers beyond 2^53, which are read as bigints.`);
  const count = firstLine === 1 && !isLineByLine(chunk, lines) ? 0 : lines.length;
  const together = damaged || count === 0 ? undefined : parseTogether(lines.slice(0, limit));
  if (together) {
    return { rows: together, numbers: firstLine, rejected, lines: together.length, whole: count <= limit };
  }
  let i = 0;
  for (; i < count && rows.length + rejected.length < limit; i++) {
    const text = lines[i]!;
    if (text === '') continue;
    try {
      if (damaged && isDamaged(text)) throw new RangeError(DAMAGED);
      rows.push(parseJson(text, onBigint));
      numbers.push(firstLine + i);
    } catch (error) {
      if (text.trim() === '') continue;
      const isHalfWritten = i === count - 1 && !chunk.closed && !endsLine(chunk.text);
      if (isHalfWritten) break;
      const { message } = error as Error;
      const cause = error instanceof SyntaxError ? `It is not valid JSON: ${message}` : message;
      rejected.push({ line: firstLine + i, cause, text: repaired(text) });
    }
  }
  return { rows, numbers, rejected, lines: i, whole: i === lines.length };
}

/** Refuses a file that is one JSON document. Gives false if it takes more lines to tell. */
function isLineByLine(chunk: Chunk, lines: readonly string[]): boolean {
  const [first = '', second] = lines.filter((line) => line.trim() !== '').map((line) => line.trim());
  if (!/^(\[\s*(\{|$)|\{$)/.test(first)) return true;
  if (second === undefined && !chunk.exhausted) return false;
  if (first === '{') {
    if (!second?.startsWith('"')) return true;
    refuse(
      'INPUT_FORMAT',
      `${chunk.name} is JSON spread over many lines, but readJsonl needs one value on each line. ` +
        `Convert it with: jq -c . ${chunk.name}`,
    );
  }
  if (second === undefined || !first.endsWith(']')) refuseArray(chunk.name);
  return true;
}

function refuseArray(name: string): never {
  refuse(
    'INPUT_FORMAT',
    `${name} is one JSON array, but readJsonl needs one value on each line. Convert it with: jq -c '.[]' ${name}`,
  );
}

async function validate<T>(
  parsed: Values,
  schema: StandardSchemaV1<unknown, T>,
  textOf: (line: number) => string,
): Promise<Parsed<T, never>> {
  const rows: T[] = [];
  const numbers: number[] = [];
  for (const [i, value] of parsed.rows.entries()) {
    const line = typeof parsed.numbers === 'number' ? parsed.numbers + i : parsed.numbers[i]!;
    let result: StandardSchemaV1.Result<T>;
    try {
      const answer = schema['~standard'].validate(value);
      result = answer instanceof Promise ? await answer : answer;
    } catch (error) {
      result = { issues: [{ message: `it threw ${messageOf(error)}` }] };
    }
    if (result.issues) {
      parsed.rejected.push({ line, cause: describeIssues(result.issues), text: textOf(line) });
    } else {
      rows.push(result.value);
      numbers.push(line);
    }
  }
  return { ...parsed, rows, numbers, rejected: parsed.rejected.sort((a, b) => a.line - b.line) };
}
