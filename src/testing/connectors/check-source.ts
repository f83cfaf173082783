import { preview, refuse } from '../../base/errors.ts';
import type { Awaitable } from '../../contracts/source.ts';
import { holdTo, type ConnectorReport } from './rules.ts';
import { SourceBench, type SourceInput, type SourceOptions } from './source-bench.ts';
import { SOURCE_RULES } from './source-rules.ts';

/** Holds a source to its contract, each rule on a new input. Rejects with the rules that it breaks. */
export async function checkSource<T, R = { id: number }>(
  newInput: () => Awaitable<SourceInput<T, R>>,
  options: SourceOptions<T, R> = {},
): Promise<ConnectorReport> {
  const pick: unknown = (options as typeof options | null)?.pick;
  if (pick !== undefined && typeof pick !== 'function')
    refuse('USAGE', `"pick" is ${preview(pick)}, but must be a function, as in (row) => row.value.`);
  return holdTo<SourceInput<unknown>, unknown, SourceBench>(
    {
      ...{ name: 'checkSource', connector: 'source', rules: SOURCE_RULES, options: ['pick'] },
      ...{ needs: ['source', 'add'], mayHave: [] },
      bench: (input) => new SourceBench(input, options),
    },
    newInput,
    options,
  );
}
