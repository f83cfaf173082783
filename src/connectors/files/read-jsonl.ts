import type { StandardSchemaV1 } from '@standard-schema/spec';
import { refuse } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';
import type { Source } from '../../contracts/source.ts';
import { describeIssues, parseJson } from '../json.ts';
import { checkSchema } from '../options.ts';
import type { Cut, Parsed } from './format.ts';
import { type ArrayLayout, cutArray } from './jsonl/array.ts';
import { isLineByLine } from './jsonl/form.ts';
import { Learner } from './jsonl/learner.ts';
import { parseChunk } from './jsonl/parse.ts';
import { validate } from './schema.ts';
import { FILE_OPTIONS, type ReadFileOptions } from './source.ts';
import { textSource } from './text-source.ts';
import { splitLines } from './text.ts';

export interface ReadJsonlOptions<T = unknown> extends ReadFileOptions {
  /** Any Standard Schema, such as zod's or valibot's. Its output is the row; a line it refuses is a dead letter. */
  readonly schema?: StandardSchemaV1<unknown, T>;
}

/** One JSON value from each line that is not blank, or each element of one array. Integers beyond 2^53 are read as bigints. */
// eslint-disable-next-line @typescript-eslint/no-explicit-any -- as JSON.parse: without a schema nothing is known
export function readJsonl<T = any>(path: string, options: ReadJsonlOptions<T> = {}): Source<T> {
  const { schema } = options;
  const learner = new Learner();
  return textSource<T, ArrayLayout>(path, options, {
    name: 'readJsonl',
    kind: 'file-jsonl',
    check() {
      checkOptions(options, ['schema', ...FILE_OPTIONS], 'readJsonl');
      checkSchema('readJsonl', schema);
    },
    parse(chunk, _layout, limit) {
      if (chunk.firstLine === 1 && !chunk.again && !isLineByLine(chunk))
        return { rows: [], numbers: 1, rejected: [], lines: 0, whole: false };
      const parsed = parseChunk(chunk, limit, learner);
      if (!schema) return parsed as Parsed<T, never>;
      let lines: string[] | undefined;
      return validate(parsed, schema, (line) => (lines ??= splitLines(chunk.text))[line - chunk.firstLine]!);
    },
    cut(piece, layout, limit) {
      const elements = cutArray(piece, layout, limit);
      return elements && schema
        ? validate(elements, schema, elements.textOf)
        : (elements as Cut<T, ArrayLayout> | undefined);
    },
    async reread(text) {
      const value = parseJson(text, () => {});
      const result = schema ? await schema['~standard'].validate(value) : { value: value as T };
      if (result.issues) refuse('UNREADABLE', describeIssues(result.issues));
      return [result.value];
    },
  });
}
