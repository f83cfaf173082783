import { decode } from '../../base/codec.ts';
import type { Plan } from '../../contracts/plan.ts';
import { isUnflushed } from '../../contracts/sink.ts';
import type { StoreReader } from '../../contracts/store.ts';

/** Warns of each sink that the program no longer has, and that a crash left with rows held back. */
export async function unflushedSinks(store: StoreReader, plan: Plan): Promise<string[]> {
  const notices: string[] = [];
  for (const { name, kind } of await store.catalog()) {
    if (kind !== 'sink' || plan.sinks.some((sink) => sink.name === name)) continue;
    const mark = await store.sinkMark(name);
    if (mark === undefined || !isUnflushed(decode(mark))) continue;
    notices.push(
      `WARNING: the sink "${name}" holds rows that its readers cannot see yet. They wait for a sink of that name.`,
    );
  }
  return notices;
}
