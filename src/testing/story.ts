// A failure as text: the smallest input, the steps, the difference, the likely cause and how to replay it.
import { inspect } from 'node:util';
import { preview } from '../base/errors.ts';
import { counted } from '../base/words.ts';
import type { Happening } from './simulator/simulation.ts';
import type { Schedule, Subject } from './trial.ts';
import type { Failure } from './verdict.ts';

const LINES_MAX = 12;
const STEPS_MAX = 30;

const HEADLINES: Record<Failure['against'], [headline: string, section: string]> = {
  error: ['does not run to its end', 'Error'],
  itself: [
    'gives other results each time, with no fault at all',
    'Difference from the same run a moment before',
  ],
  reference: ['does not always give the same results', 'Difference from a run without faults'],
  model: ['does not give the results of its model', 'Difference from the model'],
  changes: [
    'gives changes that do not add up to a table',
    'Changes that do not follow from the earlier ones',
  ],
  fresh: [
    'does not carry its results through the upgrade',
    'Difference from a run that had the new program from the start',
  ],
  invariant: ['breaks its invariant', 'Invariant'],
};

function atMost(lines: readonly string[], max: number): string[] {
  return lines.length <= max ? [...lines] : [...lines.slice(0, max), `… and ${lines.length - max} more`];
}

const wrapped = (text: string): string[] =>
  (text.match(/\S.{0,95}(?=\s|$)|\S+/g) ?? []).map((line) => line.trimEnd());

/** Commits that follow one another are told as one step. */
function stepsOf(history: readonly Happening[]): string[] {
  const steps: string[] = [];
  let run: { first: number; rows: number } | undefined;
  for (const happening of history) {
    if (happening.kind !== 'commit') {
      run = undefined;
      steps.push(happening.text);
    } else if (!run) {
      run = { first: happening.txid, rows: happening.rows };
      steps.push(`Txid ${happening.txid} commits ${counted(happening.rows, 'row')}.`);
    } else {
      run.rows += happening.rows;
      steps[steps.length - 1] = `Txids ${run.first} to ${happening.txid} commit ${counted(run.rows, 'row')}.`;
    }
  }
  return steps.map((step, index) => `${index + 1}. ${step}`);
}

function layoutOf({ workers, batchSize }: Schedule): string {
  const batches = batchSize === undefined ? 'one batch' : `batch size ${batchSize}`;
  return `${counted(workers, 'worker')}, ${batches}`;
}

/** A reference takes only the actions that rightly change results. */
function takenBy({ actions = [] }: Schedule): string {
  const kinds = actions.flatMap(({ kind }) => (kind === 'stop' ? [] : kind));
  return kinds.length > 0 ? `, with the same ${[...new Set(kinds)].join(' and ')}` : '';
}

/** The options with which `runTest` repeats the run, less those that are defaults. */
export function replayOf(schedule: Schedule, subject: Subject): object {
  const { inputs, batchSize, workers, faults, actions = [], laterMs, seed } = schedule;
  const flat = Object.entries(inputs).map(([source, partitions]) => {
    const isPlain = Object.keys(partitions).join() === source;
    return [source, isPlain ? partitions[source] : partitions] as const;
  });
  return {
    inputs: Object.fromEntries(flat),
    ...(batchSize !== undefined && { batchSize }),
    ...(workers > 1 && { workers }),
    ...(faults.length > 0 && {
      faults: faults.map(({ skip, variant, ...rest }) => ({
        ...rest,
        ...(skip ? { skip } : {}),
        ...(variant ? { variant } : {}),
      })),
    }),
    ...(actions.length > 0 && { actions }),
    ...(laterMs ? { now: subject.nowMs + laterMs } : {}),
    ...(seed !== 0 && { seed }),
    ...(!subject.drain && { drain: false }),
    ...(subject.onError !== 'stop' && { onError: subject.onError }),
  };
}

export function storyOf(
  failure: Omit<Failure, 'exempt'>,
  told: { pipeline: string; run?: number; cause: string; seedHint: string; replay?: object | undefined },
): string {
  const { against, lines, schedule, reference, trial } = failure;
  const [headline, section] = HEADLINES[against];
  const input = Object.entries(schedule.inputs).flatMap(([source, partitions]) => {
    const filled = Object.entries(partitions).filter(([, rows]) => rows.length > 0);
    if (filled.length === 0) return [`${source}: no rows`];
    return filled.map(([id, rows]) => {
      const shown = rows.map((row) => preview(row));
      return `${id === source ? source : `${source}, partition ${preview(id)}`}: ${atMost(shown, LINES_MAX).join(', ')}`;
    });
  });
  const replay = inspect(told.replay, {
    depth: 12,
    breakLength: Infinity,
    compact: true,
    maxArrayLength: 1000,
  });
  const sections: [string, string[]][] = [
    ['Smallest input', input],
    [`Steps (${layoutOf(schedule)})`, atMost(stepsOf(trial.history), STEPS_MAX)],
    [
      against === 'reference' ? `${section} (${layoutOf(reference)}${takenBy(reference)})` : section,
      atMost(lines, LINES_MAX),
    ],
    ['Likely cause', wrapped(told.cause)],
    [
      'Replay',
      [
        `The whole search: ${told.seedHint}`,
        ...(told.replay ? [`This run alone: runTest(pipeline, ${replay})`] : []),
      ],
    ],
  ];
  return [
    `The pipeline "${told.pipeline}" ${headline}.${told.run ? ` Found in run ${told.run}.` : ''}`,
    ...sections
      .filter(([, body]) => body.length > 0)
      .map(([title, body]) => [title, ...body].join('\n').replaceAll('\n', '\n  ')),
  ].join('\n\n');
}
