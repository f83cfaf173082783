import type { StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf, refuse } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';
import type { Source } from '../../contracts/source.ts';
import { describeIssues, parseJson } from '../json.ts';
import { checkSchema } from '../options.ts';
import type { Chunk, Parsed } from './format.ts';
import { Learner } from './jsonl/learner.ts';
import { parseChunk, type Values } from './jsonl/parse.ts';
import { FILE_OPTIONS, fileSource, type ReadFileOptions } from './source.ts';
import { splitLines } from './text.ts';

export interface ReadJsonlOptions<T = unknown> extends ReadFileOptions {
  /** Any Standard Schema, such as zod's or valibot's. Its output is the row; a line it refuses is a dead letter. */
  readonly schema?: StandardSchemaV1<unknown, T>;
}

/** One JSON value from each line that is not blank. Integers beyond 2^53 are read as bigints. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- as JSON.parse: without a schema nothing is known
export function readJsonl<T = any>(path: string, options: ReadJsonlOptions<T> = {}): Source<T> {
  const { schema } = options;
  const learner = new Learner();
  return fileSource<T, never>(path, options, {
    name: 'readJsonl',
    kind: 'file-jsonl',
    check() {
      checkOptions(options, ['schema', ...FILE_OPTIONS], 'readJsonl');
      checkSchema('readJsonl', schema);
    },
    parse(chunk, _layout, limit) {
      if (chunk.firstLine === 1 && !isLineByLine(chunk))
        return { rows: [], numbers: 1, rejected: [], lines: 0, whole: false };
      const parsed = parseChunk(chunk, limit, learner);
      if (!schema) return parsed as Parsed<T, never>;
      let lines: string[] | undefined;
      return validate(parsed, schema, (line) => (lines ??= splitLines(chunk.text))[line - chunk.firstLine]!);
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

/** Refuses a file that is one JSON document. Gives false if it takes more lines to tell. */
function isLineByLine(chunk: Chunk): boolean {
  const lines = splitLines(chunk.text);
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
