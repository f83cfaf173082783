import { join } from 'node:path';
import { expect } from 'vitest';
import { replayOf } from '../../src/batch/rebuild/replay.ts';
import type { Partition, Source, Unreadable } from '../../src/contracts/source.ts';
import { pipeline, start } from '../../src/index.ts';
import { planOf } from '../../src/pipeline/planner.ts';
import type { Pipeline } from '../../src/pipeline/types.ts';
import { openReader } from '../../src/stores/open-store.ts';
import { tempDir } from './files.ts';

/** All that a source gives from no positions, by partition. */
export async function readWhole(source: Source<unknown>, limit = 1000) {
  const context = { pipeline: 'test', name: 'input', follow: false, notice() {} };
  const found = new Map<string, { rows: any[]; origins: string[]; unreadable: Unreadable[] }>();
  try {
    for (const { id, hint } of (await source.partitions({
      ...context,
      positions: new Map(),
    })) as Partition[]) {
      const log = { rows: [] as any[], origins: [] as string[], unreadable: [] as Unreadable[] };
      found.set(id, log);
      for (let position: unknown; ;) {
        const read = await source.read(id, position, limit, { ...context, hint });
        if (read.position === undefined) break;
        if (read.rows.length > limit) throw new Error('More rows than the limit');
        position = read.position;
        const { prefix = '', numbers = log.rows.length + 1 } = read.origin ?? {};
        read.rows.forEach((row, i) => {
          log.rows.push(row);
          log.origins.push(prefix + (typeof numbers === 'number' ? numbers + i : numbers[i]));
        });
        log.unreadable.push(...(read.unreadable ?? []));
      }
    }
  } finally {
    await source.close?.();
  }
  return found;
}

/** What a state has committed of a pipeline's first source, read again. */
export async function readAgain(program: Pipeline, state: string, limit?: number) {
  const { name, sources } = planOf(program);
  const store = await openReader(state);
  try {
    return await readWhole(await replayOf(sources[0]!, { pipeline: name, store, notice() {} }), limit);
  } finally {
    await store.close();
  }
}

export const gone = (cause: RegExp) => ({ code: 'INPUT_GONE', message: expect.stringMatching(cause) });

/** A pipeline that only collects what a new instance of the source gives, on a state of its own. */
export function collector(make: () => Source<any>, state = join(tempDir(), 'state.db')) {
  const rows: any[] = [];
  const program = (source = make()) =>
    pipeline('collector', (p) => {
      p.source('input', source).sink('out', { write: (written) => void rows.push(...written) });
    });
  return {
    rows,
    run: async (source?: Source<any>) => (await start(program(source), { state, onNotice() {} })).done,
    /** A source that is given is left open, as for the run that follows a rebuild. */
    async again(limit?: number, given?: Source<any>) {
      const source = given ?? make();
      const found = await readAgain(program(source), state, limit).finally(() => given ?? source.close?.());
      return [...found.values()].flatMap((log) => log.rows);
    },
  };
}
