import { counted } from '../../base/words.ts';
import type { Step } from '../../contracts/plan.ts';
import type { Progress, StoreReader } from '../../contracts/store.ts';
import type { Deploy } from '../deploy/deploy.ts';
import { computedStates } from '../deploy/rebuild-limits.ts';
import type { RebuildScope } from '../deploy/rebuild-scope.ts';
import { sinksGoingOn } from '../deploy/rebuild-sinks.ts';

/** Warns where the rebuild has met what the input alone does not decide. */
export async function doubtsOf(
  deploy: Deploy,
  scope: RebuildScope,
  next: Progress,
  scratch: StoreReader,
  pause: () => Promise<void>,
): Promise<string[]> {
  const doubts: string[] = [];
  const isMigrated = ({ name }: Step): boolean => next.migrations?.some((one) => one.name === name) ?? false;
  for (const step of computedStates(deploy, scope)) {
    const { name, partOf = name } = step;
    const [sink] =
      step.operator.passes === 'time' && scope.replaced.includes(name)
        ? sinksGoingOn(deploy, step.nodes, false)
        : [];
    const more =
      sink === undefined ? 0 : (await scratch.waitingRows(name)) - (await deploy.store.waitingRows(name));
    if (more > 0) {
      doubts.push(
        `WARNING: "${name}" holds ${counted(more, 'more row')} waiting for the watermark than before the rebuild. If "${sink}" ` +
          'had those before rows began to wait there, it gets them again.',
      );
    }
    if (await scratch.lastTimer(name, 'wall')) {
      doubts.push(
        `WARNING: "${name}" sets timers by the clock. In the rebuild all old rows came at once, so timers that had ` +
          'fired are missing from what follows it, and may fire again.',
      );
    }
    if (
      scope.replaced.includes(name) ||
      isMigrated(step) ||
      (await isAlike(deploy.store, scratch, name, pause))
    )
      continue;
    doubts.push(
      `WARNING: the rebuild went through "${partOf}", which holds something else than its input gives today, for ` +
        `instance because it was added later or has changed. To bring both into line, rebuild "${partOf}".`,
    );
  }
  return [...new Set(doubts)];
}

async function isAlike(
  a: StoreReader,
  b: StoreReader,
  name: string,
  pause: () => Promise<void>,
): Promise<boolean> {
  if ((await a.waitingRows(name)) !== (await b.waitingRows(name))) return false;
  const keysOf = async function* (store: StoreReader): AsyncGenerator<string, void> {
    for await (const page of store.query(name)) {
      yield* page.map(({ key, start }) => `${start} ${key}`);
      await pause();
    }
  };
  const others = keysOf(b);
  try {
    for await (const key of keysOf(a)) if (key !== (await others.next()).value) return false;
    return (await others.next()).done === true;
  } finally {
    await others.return();
  }
}
