import { join, posix } from 'node:path';
import { writeFiles, type Sink } from 'leister';
import { onTestFinished } from 'vitest';
import { diskFolder } from '../../soak/lake/disk.mjs';
import { parseJsonl, tempDir } from '../../support/files.ts';
import { built, type SinkHarness } from '../sink-conformance.ts';

/** A target, and ways to look at it without Leister. */
export interface Folder {
  url: string;
  list(folder?: string): Promise<string[]>;
  read(name: string): Promise<Buffer>;
  remove(name: string): Promise<unknown>;
}

export const newDiskFolder = (): Folder => diskFolder(join(tempDir(), 'out'));

/** In the order in which they were made. */
export const finishedIn = async (folder: Folder) =>
  (await folder.list())
    .filter((name) => !name.startsWith('.leister/'))
    .sort((a, b) => (posix.basename(a) < posix.basename(b) ? -1 : 1));

export const stagedIn = async (folder: Folder) =>
  (await folder.list('.leister/')).filter((name) => name.endsWith('.rows')).sort();

/** Each finished file's name and text. */
export async function textsIn(folder: Folder) {
  const texts: [name: string, text: string][] = [];
  for (const name of await finishedIn(folder)) texts.push([name, String(await folder.read(name))]);
  return texts;
}

export const rowsIn = async (folder: Folder) =>
  (await textsIn(folder)).flatMap(([, text]) => parseJsonl(text));

export const harnessOf = (newFolder: () => Folder): SinkHarness => ({
  async target() {
    const folder = newFolder();
    let refused: number | undefined;
    const partitionBy = ({ id }) => (id === refused ? { bad: NaN } : {});
    return {
      sink: () => writeFiles(folder.url, { format: 'jsonl', partitionBy }),
      module: `import { writeFiles } from ${built('index.js')};
        export default writeFiles(${JSON.stringify(folder.url)}, { format: 'jsonl' });`,
      rows: () => rowsIn(folder),
      contents: async () => (await folder.list()).sort(),
      async refuse(id) {
        refused = id;
        return async () => (refused = undefined);
      },
    };
  },
});

/** A sink's part of a checkpoint. */
export const newState = () => ({
  lineage: 'first',
  txid: 0,
  mark: undefined as any,
  notices: [] as string[],
});

export function contextOf(state: ReturnType<typeof newState>) {
  return {
    pipeline: 'shop',
    name: 'out',
    lineage: state.lineage,
    get mark() {
      return state.mark;
    },
    committedTxid: async () => state.txid,
    notice: (message: string) => void state.notices.push(message),
    record: async (mark) => void (state.mark = mark),
    recordOnDelivery: (mark) => void (state.mark = mark),
    flushIn() {},
    pulse() {},
  };
}

/** One run's calls of a sink. To leave it without `end` is a crash. */
export async function opened(sink: Sink<any>, state = newState()) {
  const context = contextOf(state);
  onTestFinished(() => sink.close!());
  await sink.open!(context);
  return {
    /** Each list of rows is the next txid. */
    async write(...deliveries: unknown[][]) {
      for (const rows of deliveries)
        await sink.write(rows, { lineage: state.lineage, txid: ++state.txid }, context);
    },
    async end() {
      await sink.flush!(context);
      await sink.close!();
    },
  };
}

export async function runOf(sink: Sink<any>, deliveries: unknown[][], state = newState()) {
  const run = await opened(sink, state);
  await run.write(...deliveries);
  await run.end();
}

export const range = (count: number, from = 0) => Array.from({ length: count }, (_, i) => from + i);
