// Cuts a delivery into statements, so that it has the effect of writing its rows one by one.
import { preview } from '../../base/errors.ts';
import { noColumn, type Column, type Table } from './table.ts';
import { isRecord, toJson, Unfit } from './values.ts';

const RUN_CHARACTERS_MAX = 2 ** 22;

/** Neighbouring rows that have the same fields, as `insertText` takes them. */
interface Run {
  readonly columns: readonly Column[];
  readonly json: string;
}

/** Throws `Unfit` for a row that the table cannot take. */
export function runsOf(rows: readonly unknown[], table: Table, key: readonly string[] = []): Run[] {
  const runs: { columns: Column[]; texts: string[]; characters: number }[] = [];
  for (const row of rows) {
    const unfit = (why: string): never => {
      throw new Unfit(`${why} The row is ${preview(row)}.`);
    };
    if (!isRecord(row)) return unfit('a row must be an object whose fields are named after columns.');
    const names = Object.keys(row).filter((name) => row[name] !== undefined);
    if (names.length === 0) unfit('a row must have a field.');
    for (const name of key) {
      if (!names.includes(name) || row[name] === null) unfit(`the key "${name}" is missing or null.`);
    }
    let run = runs.at(-1);
    const alike =
      run?.columns.length === names.length && run.columns.every(({ name }) => names.includes(name));
    if (!run || !alike || run.characters > RUN_CHARACTERS_MAX) {
      const columns = names.map((name) => table.columns.get(name) ?? unfit(noColumn(table, name)));
      runs.push((run = { columns, texts: [], characters: 0 }));
    }
    const fields = run.columns.map(({ name, kind }, i) => {
      try {
        return `"${i}":${toJson(row[name], kind)}`;
      } catch (error) {
        if (!(error instanceof Unfit)) throw error;
        return unfit(`in the field "${name}", the value ${error.message}.`);
      }
    });
    const text = `{${fields}}`;
    run.texts.push(text);
    run.characters += text.length;
  }
  return runs.map(({ columns, texts }) => ({ columns, json: `[${texts}]` }));
}
