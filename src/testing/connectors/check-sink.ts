import { preview, refuse } from '../../base/errors.ts';
import type { Awaitable } from '../../contracts/source.ts';
import { holdTo, type ConnectorReport } from './rules.ts';
import { SinkBench, type SinkOptions, type SinkTarget } from './sink-bench.ts';
import { SINK_RULES } from './sink-rules.ts';

const FLAGS = ['exclusive', 'readerWaits', 'atLeastOnce'] as const;

/** Holds a sink to its contract, each rule on a new target. Rejects with the rules that it breaks. */
export async function checkSink<T = { id: number }>(
  newTarget: () => Awaitable<SinkTarget<T>>,
  options: SinkOptions<T> = {},
): Promise<ConnectorReport> {
  for (const name of FLAGS) {
    const flag: unknown = (options as SinkOptions<T> | null)?.[name] ?? false;
    if (typeof flag !== 'boolean')
      refuse('USAGE', `"${name}" is ${preview(flag)}, but must be true or false.`);
  }
  return holdTo<SinkTarget<unknown>, unknown, SinkBench>(
    {
      ...{ name: 'checkSink', connector: 'sink', rules: SINK_RULES, options: FLAGS },
      ...{ needs: ['sink', 'rows'], mayHave: ['refuse'] },
      bench: (target) => new SinkBench(target, options),
    },
    newTarget,
    options,
  );
}
