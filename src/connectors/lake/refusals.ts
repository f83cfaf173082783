// What stops a run when staged rows cannot be finished.
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { OutputFormat } from '../output-format.ts';
import { FORMATS } from './formats.ts';
import type { Settings } from './settings.ts';
import type { Staging } from './staging.ts';

/** `what` is such as "are missing". */
export function refuseStaged({ owner, folder }: Staging, shown: string, what: string): never {
  refuse(
    'OUTPUT_CHANGED',
    `Rows that the sink "${owner.sink}" staged in ${shown}/${folder} ${what}. Put them back, or if the target has ` +
      `changed, run once with the former one. To go on without the staged rows, delete that folder and run with ` +
      `${option({ reset: [owner.sink] })}.`,
  );
}

/** The format that can encode rows which were picked under this id. */
export function formatFor(id: string, { format, formatId }: Settings, sink: string): OutputFormat {
  const found = id === formatId ? format : FORMATS.get(id);
  if (found) return found;
  refuse(
    'OUTPUT_COLUMNS',
    `The sink "${sink}" has rows staged for the format ${id}, but now writes ${formatId}. Run the program with ` +
      'the former format until it ends or is stopped, which finishes those files. Then change the format.',
  );
}
