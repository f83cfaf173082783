// The part of a program that a rebuild runs in scratch space.
import { fromStored } from '../../base/codec.ts';
import { decodeKey } from '../../base/key.ts';
import type { Operator, OperatorTask } from '../../contracts/operator.ts';
import type { Node, Plan, PlannedSource, Step } from '../../contracts/plan.ts';
import type { Sink } from '../../contracts/sink.ts';
import type { Source } from '../../contracts/source.ts';
import type { StoreReader } from '../../contracts/store.ts';
import type { Deploy } from '../deploy/deploy.ts';
import { firstTimer } from '../deploy/rebuild-limits.ts';
import type { RebuildScope } from '../deploy/rebuild-scope.ts';
import { dueAt } from '../keyed/state/timer-queue.ts';

type Entry = readonly [key: string, stored: string | number];

const NO_SHAPE = { kind: 'table', detail: 'a stored copy' };
const copying: OperatorTask = {
  needs() {},
  onRow: ({ value }, keyed) => keyed.set('', fromStored((value as Entry)[1])),
};
const lookingUp: OperatorTask = {
  needs: (_, needs) => void needs.want(''),
  onRow: ({ value: row, time }, keyed) => keyed.emit({ row, value: keyed.get('') }, time),
};
const COPY: Operator = { shape: NO_SHAPE, create: () => copying };
const LOOKUP: Operator = { shape: NO_SHAPE, passes: 'arrival', create: () => lookingUp };

/** What a table shows, by key. */
function entriesOf(store: StoreReader, name: string): Source<Entry, string> {
  return {
    pinned: true,
    partitions: () => [name],
    async read(_, after, limit) {
      for await (const page of store.query(name, { from: after ?? '', limit: limit + 2 })) {
        const rows = page
          .flatMap(({ key, value }): Entry[] => (key === after ? [] : [[key, value]]))
          .slice(0, limit);
        if (rows.length > 0) return { rows, position: rows.at(-1)![0] };
      }
      return { rows: [], position: after };
    },
  };
}

/** A table must forget no window that it still holds, or its `changes()` would take that for a deletion. */
async function keepingWhatItHas({ store, head }: Deploy, { name, operator }: Step): Promise<Operator> {
  const { watermarks, expiredTo = [] } = head.progress;
  const time = new Map([...watermarks, ...expiredTo]).get(name) ?? undefined;
  const first = operator.keepMs === undefined ? undefined : await firstTimer(store, name, 'event');
  if (!first || time === undefined) return operator;
  return { ...operator, keepMs: Math.max(operator.keepMs!, time - dueAt(first) + 1) };
}

/** `replays` stand for the sources, and `sinkFor` for each sink that gets the old rows. Nodes keep their ids. */
export async function scratchPlanOf(
  deploy: Deploy,
  { computed, copied, ends, sinks }: RebuildScope,
  replays: ReadonlyMap<string, Source<unknown>>,
  sinkFor: (name: string) => Sink<unknown>,
): Promise<Plan> {
  const { plan, outline } = deploy.wiring;
  const places = [...plan.steps.keys()].filter((step) => computed.has(step) || copied.has(step));
  const pruned = (nodes: readonly Node[]): Node[] =>
    nodes.flatMap((node): Node | [] => {
      if (node.kind === 'sink') return ends.has(node) ? node : [];
      if (node.kind === 'shuffle') return ends.has(node) ? { ...node, step: places.indexOf(node.step) } : [];
      const next = pruned(node.next);
      if (node.kind !== 'eventTime') return next.length > 0 ? { ...node, next } : [];
      const late = pruned(node.late);
      if (next.length + late.length === 0) return [];
      // Without a branch, late rows would become dead letters.
      if (late.length === 0 && node.late.length > 0)
        late.push({ kind: 'filter', id: `${node.id} > late`, code: 0, fn: () => false, next: [] });
      return { ...node, next, late, idleAfterMs: undefined, advanceAfterMs: undefined };
    });

  const copies = [...copied].map((step): PlannedSource => {
    const name = `${plan.steps[step]!.name}~stored`;
    const key = (row: unknown): unknown => decodeKey((row as Entry)[0]);
    return {
      name,
      source: entriesOf(deploy.store, plan.steps[step]!.name) as Source<unknown>,
      bootstrap: true,
      nodes: [{ kind: 'shuffle', id: name, code: 0, key, step: places.indexOf(step), port: 0 }],
    };
  });
  const steps: Step[] = [];
  for (const place of places) {
    const step = plan.steps[place]!;
    const isCopy = copied.has(plan.steps.findIndex(({ name }) => name === step.name));
    const operator = !isCopy ? await keepingWhatItHas(deploy, step) : outline.owns(place) ? COPY : LOOKUP;
    steps.push({ ...step, operator, nodes: pruned(step.nodes) });
  }
  return {
    name: plan.name,
    sources: [
      ...copies,
      ...plan.sources.flatMap((planned) =>
        replays.has(planned.name)
          ? { ...planned, source: replays.get(planned.name)!, nodes: pruned(planned.nodes) }
          : [],
      ),
    ],
    steps,
    sinks: sinks.map((name) => ({ name, sink: sinkFor(name) })),
  };
}
