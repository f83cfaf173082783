// Changes that would strand or misread the rows that a state holds. Each is refused, or at the least named.
import type { StoreReader } from '../../contracts/store.ts';
import { refuseChange, type Deploy, type OwnedState } from './deploy.ts';
import { recordOf } from './next-progress.ts';
import { areSwapped, sidesOf } from './sides.ts';

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

async function holdsEntries(store: StoreReader, name: string): Promise<boolean> {
  for await (const page of store.query(name, { limit: 1 })) if (page.length > 0) return true;
  return false;
}

/** For a state that the program has, and had before. */
export async function checkKeptState(
  deploy: Deploy,
  { name, step, operator }: OwnedState,
): Promise<string[]> {
  const { store, wiring } = deploy;
  const record = recordOf(deploy, name);
  const sides = record?.sides && sidesOf(wiring.outline, step);
  if (sides && areSwapped(record.sides!, sides) && (await holdsEntries(store, name))) {
    refuseChange(
      `Cannot resume the join "${name}": its two sides have changed places, so the rows that it holds would be ` +
        'paired with rows of their own kind. Put the sides back, and swap left and right in a map after the join. ' +
        `Or run with --reset ${name} to discard those rows.`,
    );
  }
  if (
    operator.usesWallTimers &&
    !operator.clocks!.includes('event') &&
    (await store.lastTimer(name, 'event'))
  ) {
    refuseChange(
      `Cannot resume "${name}": it holds rows or timers that wait for event time, but its stream no longer has a ` +
        'time, so they would wait for ever. Put eventTime back, or first run the program as it was with --drain. ' +
        `Or run with --reset ${name} to discard all that it holds.`,
    );
  }
  const waiting =
    record?.timed && !operator.timed && operator.usesWallTimers ? await store.waitingRows(name) : 0;
  if (waiting === 0) return [];
  return [
    `"${name}" now takes rows as they arrive, ahead of ${counted(waiting, 'row')} still waiting in it for the ` +
      `watermark. To keep all in order, give it { order: 'eventTime' }.`,
  ];
}

/** For a name that is stored, and that the program lacks. `names` are those that it has. */
export async function checkUnusedName(
  deploy: Deploy,
  name: string,
  names: readonly string[],
): Promise<string[]> {
  const { store, kept } = deploy;
  const { kind } = kept.get(name)!;
  const notices = [`"${name}" is no longer used. It is kept; --reset ${name} removes it.`];
  if (kind === 'source' || kind === 'sink') return notices;
  const record = recordOf(deploy, name);
  const waiting = await store.waitingRows(name);
  const owed = record?.used ? record.feeds.find((other) => names.includes(other)) : undefined;
  if (waiting > 0 && owed !== undefined) {
    refuseChange(
      `Cannot resume without "${name}": it holds ${counted(waiting, 'row')} waiting for the watermark, which would ` +
        `never reach "${owed}". Keep it in the program until they have left it, with .filter(() => false) before its ` +
        'groupBy so that it gets no more, or first run the program as it was with --drain. ' +
        `Or run with --reset ${name} to discard them.`,
    );
  }
  const windows = await store.openWindows(name);
  const held = [
    ...(windows > 0 ? [counted(windows, 'open window')] : []),
    ...(waiting > 0 ? [`${counted(waiting, 'row')} waiting for the watermark`] : []),
  ];
  if (held.length === 0 && kind === 'join' && (await holdsEntries(store, name)))
    held.push('rows waiting for partners');
  if (
    held.length === 0 &&
    ((await store.lastTimer(name, 'event')) ?? (await store.lastTimer(name, 'wall')))
  ) {
    held.push('timers waiting to fire');
  }
  if (held.length > 0) {
    notices.push(
      `WARNING: "${name}" holds ${held.join(' and ')}. Nothing comes of that until the program has "${name}" again.`,
    );
  }
  return notices;
}

/** What a reset of a stored name does. */
export async function describeReset(deploy: Deploy, name: string, kind: string): Promise<string[]> {
  const { wiring, store } = deploy;
  const { outline, plan } = wiring;
  const unrepeatable = plan.sources.filter(({ source }) => source.replayable === false);
  if (kind === 'source') {
    return unrepeatable.some((source) => source.name === name)
      ? [`WARNING: "${name}" cannot read its rows again, so resetting it brings none of them back.`]
      : [`Rewound "${name}": its rows are read again, and add to any state that is kept.`];
  }
  if (kind === 'sink') return [`Reset "${name}".`];
  const waiting = await store.waitingRows(name);
  const notices = [
    `Reset "${name}"${waiting > 0 ? `, and discarded ${counted(waiting, 'row')} waiting in it` : ''}.`,
  ];
  const fed = deploy.states.some((state) => state.name === name);
  for (const source of unrepeatable.filter(({ nodes }) => !fed || outline.namesBelow(nodes).includes(name))) {
    notices.push(
      `WARNING: whatever "${name}" held of the acknowledged rows of "${source.name}" is gone for good, since that ` +
        'source cannot read them again.',
    );
  }
  return notices;
}

/** A source under a new name starts from the beginning, which is wrong if it is the old input. */
export function checkNewSources({ wiring, kept, reset }: Deploy): string[] {
  const { sources } = wiring.plan;
  const gone = [...kept.values()].filter(
    ({ name, kind }) => kind === 'source' && !sources.some((source) => source.name === name),
  );
  return sources.flatMap(({ name, source, nodes }) => {
    if (kept.has(name) || reset.includes(name) || source.replayable === false) return [];
    const old = gone.find(({ detail }) => detail === (source.kind ?? 'custom'));
    const fed = old && wiring.outline.namesBelow(nodes).find((other) => kept.has(other));
    if (!fed) return [];
    return `WARNING: if "${name}" is the source "${old.name}" under a new name, "${fed}" gets its rows a second time.`;
  });
}
