// A sink behind a rebuild goes on where it was. That is right only if what is held back on the way to it is the same
// before and after.
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import { counted } from '../../base/words.ts';
import type { Node, Step } from '../../contracts/plan.ts';
import { hasTimeWindows, splitVersion } from '../../contracts/stored.ts';
import type { Deploy } from './deploy.ts';
import type { RebuildScope } from './rebuild-scope.ts';
import { reachedFrom } from './rewiring.ts';
import { conflict } from './shapes.ts';

/** The sinks that have had rows and get no old one again, among those that rows reach from the nodes. */
export function sinksGoingOn(
  { wiring, kept, rebuilt }: Deploy,
  nodes: readonly Node[],
  throughTimed = true,
): string[] {
  const { plan, outline } = wiring;
  const sinks = new Set<string>();
  const visit = (from: readonly Node[]): void => {
    for (const node of outline.nodesBelow(from, 'lookups')) {
      if (node.kind === 'sink' && kept.has(node.name) && !rebuilt.includes(node.name)) sinks.add(node.name);
      if (node.kind !== 'shuffle' || node.take || !outline.owns(node.step)) continue;
      const step = plan.steps[node.step]!;
      // A table's sinks are told the difference.
      if (!step.operator.takesChanges && (throughTimed || !step.operator.timed)) visit(step.nodes);
    }
  };
  visit(nodes);
  return [...sinks];
}

/** Refuses a rebuild after which a sink would miss rows or get them twice, and warns where their results would change. */
export async function checkSinksBehind(deploy: Deploy, scope: RebuildScope): Promise<string[]> {
  const { wiring, store, head } = deploy;
  const catalog = await store.catalog();
  const notices: string[] = [];
  for (const [place, step] of wiring.plan.steps.entries()) {
    const { name, operator } = step;
    if (!scope.replaced.includes(name) || !wiring.outline.owns(place)) continue;
    const record = head.progress.program?.states.find((state) => state.name === name && state.used);
    for (const sink of sinksGoingOn(deploy, step.nodes, false)) {
      const hasFed = record?.feeds.includes(sink) ?? false;
      const waiting = hasFed && record!.timed && !operator.timed ? await store.waitingRows(name) : 0;
      if (waiting > 0) {
        refuse(
          'STATE_SHAPE_CHANGED',
          `Cannot rebuild "${name}": ${counted(waiting, 'row')} waiting in it for the watermark would never reach "${sink}", as ` +
            `rows no longer wait there. Deploy without ${option('rebuild')}, and rebuild once they have left.`,
        );
      }
      const holdsRows = operator.passes === 'time' || (operator.timed && operator.emitsUpdates);
      if (
        holdsRows &&
        (hasFed ? !record!.timed : hasMovedBehind(deploy, step, sink)) &&
        !isBehindTimed(deploy, place)
      ) {
        refuse(
          'STATE_SHAPE_CHANGED',
          `Cannot rebuild "${name}": rows now wait in it for the watermark, so "${sink}" would get the latest a second time. ` +
            `Deploy without ${option('rebuild')}, and rebuild once the watermark has passed the rows read so far.`,
        );
      }
    }
    const [sink] = sinksGoingOn(deploy, step.nodes);
    if (sink === undefined || operator.passes || !(operator.timed || operator.shape.kind === 'window'))
      continue;
    const saved = catalog.find((entry) => entry.name === name);
    const isAlike =
      record?.feeds.includes(sink) &&
      !conflict(
        { ...saved!, detail: splitVersion(saved!).detail },
        { name, ...operator.shape },
        operator.forms,
      );
    const isByCount = operator.shape.kind === 'window' && !hasTimeWindows(operator.shape);
    if (isAlike && !isByCount) continue;
    notices.push(
      `WARNING: "${sink}" gets the results of "${name}" that close from now on. They may overlap those that it has had, or ` +
        'leave a gap. To give it all of them anew, rebuild it too.',
    );
  }
  return notices;
}

/** Whether rows that now pass the step have come to the sink by another way. */
function hasMovedBehind({ wiring, head }: Deploy, { name }: Step, sink: string): boolean {
  const [old, now] = [head.progress.program?.links ?? [], wiring.outline.links];
  return old.some(
    ([from, to]) =>
      !now.some((link) => link[0] === from && link[1] === to) &&
      reachedFrom(now, from).has(name) &&
      (to === sink || reachedFrom(old, to).has(sink)),
  );
}

/** Rows that have waited already wait no more. */
function isBehindTimed({ wiring: { plan, outline }, head }: Deploy, step: number): boolean {
  const wasTimed = (name: string): boolean =>
    head.progress.program?.states.some((state) => state.name === name && state.used && state.timed) ?? false;
  return outline.places.every(
    ({ node, step: from }) =>
      node.kind !== 'shuffle' ||
      node.step !== step ||
      (from >= 0 && plan.steps[from]!.operator.timed && wasTimed(plan.steps[from]!.name)),
  );
}
