import { savepointPath } from '../../stores/open-store.ts';
import { printRecord } from '../format.ts';
import type { ReadingOptions } from '../options.ts';
import { say } from '../output.ts';
import { withReader } from '../state.ts';
import { shellWord } from '../words.ts';

export async function savepoint(path: string, options: ReadingOptions): Promise<void> {
  savepointPath(path);
  const txid = await withReader(options.state, (reader) => reader.savepoint(path));
  say(`Saved txid ${txid} to ${path}. To resume from it: leister run FILE --from ${shellWord(path)}`);
  if (options.format) await printRecord(options.format, { path, txid });
}
