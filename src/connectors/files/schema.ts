// The `schema` option of the readers.
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf } from '../../base/errors.ts';
import { isNativePromise } from '../../base/realm.ts';
import { describeIssues } from '../json.ts';
import type { Parsed } from './format.ts';

/** Replaces each row with the schema's output, or rejects it with the text that `textOf` gives. */
export async function validate<
  T,
  P extends Pick<Parsed<unknown, unknown>, 'rows' | 'numbers' | 'rejected' | 'textOf'>,
>(
  parsed: P,
  schema: StandardSchemaV1<unknown, T>,
  textOf: (line: number, index: number) => string,
): Promise<Omit<P, 'rows'> & { rows: T[] }> {
  const rows: T[] = [];
  const numbers: number[] = [];
  const indexes: number[] = [];
  for (const [i, value] of parsed.rows.entries()) {
    const line = typeof parsed.numbers === 'number' ? parsed.numbers + i : parsed.numbers[i]!;
    let result: StandardSchemaV1.Result<T>;
    try {
      const answer = schema['~standard'].validate(value);
      result = isNativePromise(answer) ? await answer : answer;
    } catch (error) {
      result = { issues: [{ message: `it threw ${messageOf(error)}` }] };
    }
    if (result.issues) {
      parsed.rejected.push({ line, cause: describeIssues(result.issues), text: textOf(line, i) });
    } else {
      rows.push(result.value);
      numbers.push(line);
      indexes.push(i);
    }
  }
  const own = parsed.textOf;
  return {
    ...parsed,
    rows,
    numbers,
    ...(own && { textOf: (line: number, index: number) => own(line, indexes[index]!) }),
    rejected: parsed.rejected.sort((a, b) => a.line - b.line),
  };
}
