// What reading the input again cannot bring back: the clock, and work that a run has left half done.
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import { total } from '../../base/total.ts';
import { counted } from '../../base/words.ts';
import type { Step } from '../../contracts/plan.ts';
import type { Progress, StoredTimer, StoreReader } from '../../contracts/store.ts';
import type { TimerClock } from '../../contracts/operator.ts';
import { dueAt } from '../keyed/state/timer-queue.ts';
import type { Deploy } from './deploy.ts';
import type { RebuildScope } from './rebuild-scope.ts';
import { checkSinksBehind } from './rebuild-sinks.ts';

export async function firstTimer(
  store: StoreReader,
  name: string,
  clock: TimerClock,
): Promise<StoredTimer | undefined> {
  return (await store.readTimers(name, clock, { after: undefined, limit: 1, task: 0, tasks: 1 }))[0];
}

/** The steps in scratch space that own their state. */
export function computedStates({ wiring }: Pick<Deploy, 'wiring'>, { computed }: RebuildScope): Step[] {
  return wiring.plan.steps.filter((_, step) => computed.has(step) && wiring.outline.owns(step));
}

/** Refuses a rebuild that would be wrong, and warns of one that may differ. `next` is the progress after the deploy. */
export async function checkRebuild(deploy: Deploy, scope: RebuildScope, next: Progress): Promise<string[]> {
  const { wiring } = deploy;
  const states = computedStates(deploy, scope);
  for (const node of wiring.nodes) {
    if (node.kind !== 'processingTime') continue;
    const timed = states.find(({ name }) => wiring.statesUnder(node).includes(name));
    if (!timed) continue;
    const name = timed.partOf ?? timed.name;
    refuse(
      'USAGE',
      `Cannot rebuild "${scope.names[0]}": "${name}" goes by processingTime, and when its rows arrived is not stored. ` +
        `Give the rows an eventTime, or use ${option({ reset: [name] })} to start it empty.`,
    );
  }
  for (const step of states) {
    if (!(await isUnsettled(deploy, scope, step, next))) continue;
    refuse(
      'UNSETTLED',
      `Cannot rebuild "${scope.names[0]}" yet: "${step.partOf ?? step.name}" has work left from a drain, a deploy or timers that ` +
        `were firing, and what follows it would miss that or get it twice. First run without ${option('rebuild')} until it has caught ` +
        'up, with the earlier program if this one is refused.',
    );
  }
  return [
    describe(deploy, scope),
    ...(await checkSinksBehind(deploy, scope)),
    ...(await warningsOf(deploy, scope)),
  ];
}

async function warningsOf(deploy: Deploy, scope: RebuildScope): Promise<string[]> {
  const { wiring, store, partitions } = deploy;
  const { plan, outline } = wiring;
  const expiring = computedStates(deploy, scope).filter(({ operator }) => operator.ttl?.clock === 'wall');
  const lookedUp = [...scope.computed].flatMap((step) => (outline.owns(step) ? [] : plan.steps[step]!.name));
  const gone = partitions.flatMap(({ source, rows }) =>
    rows > 0 && !plan.sources.some(({ name }) => name === source) ? source : [],
  );
  const { deadLetters } = await store.counts();
  const warnings = [
    ...expiring.map(
      ({ name }) =>
        `the ttl of "${name}" follows the clock, so in the rebuild no key expires between two old rows.`,
    ),
    ...lookedUp.map(
      (name) => `in the rebuild, old rows look up "${name}" as it is now, and not as it was when they came.`,
    ),
    ...(scope.sources.length > 0 ? gone : []).map(
      (name) => `the rebuild lacks the rows of "${name}", which the program no longer has.`,
    ),
    ...(deadLetters > 0 && scope.sources.length > 0
      ? [
          `the state has ${counted(deadLetters, 'dead letter')}. Retry first those that pass now: in a rebuild their rows ` +
            'reach no sink, and one that must also pass a step that stays has it refused.',
        ]
      : []),
  ];
  return [...new Set(warnings)].map((warning) => `WARNING: ${warning}`);
}

function describe({ wiring: { plan }, partitions }: Deploy, scope: RebuildScope): string {
  const states = plan.steps.filter(
    ({ name, partOf }) => partOf === undefined && scope.replaced.includes(name),
  );
  const rowsOf = (source: string): number =>
    total(partitions, (one) => (one.source === source ? one.rows : 0));
  const inputs = [
    ...scope.sources.map((name) => `${counted(rowsOf(name), 'row')} of "${name}"`),
    ...[...scope.copied].map((step) => `the table "${plan.steps[step]!.name}"`),
  ];
  const results = [...new Set(states.map(({ name }) => name)), ...scope.sinks].map((name) => `"${name}"`);
  const again = scope.sinks.map(
    (name) => ` The sink "${name}" gets all the old rows, whether or not it has had them.`,
  );
  return `Rebuilding ${results.join(', ') || 'nothing'} from ${inputs.join(' and ') || 'no input'}.${again.join('')}`;
}

async function isUnsettled(
  { head, store }: Deploy,
  { replaced }: RebuildScope,
  { name, operator }: Step,
  next: Progress,
): Promise<boolean> {
  if (head.progress.drain) return true;
  const { conversions = [], refills = [] } = replaced.includes(name) ? {} : next;
  if (refills.includes(name) || conversions.some((one) => one.name === name && one.of === 'timers'))
    return true;
  const watermark = new Map(head.progress.watermarks).get(name);
  // The timers of a table only forget.
  if (watermark === undefined || operator.keepMs !== undefined || !head.last?.due) return false;
  const first = await firstTimer(store, name, 'event');
  return first !== undefined && dueAt(first) <= watermark;
}
