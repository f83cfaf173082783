// Changes that would strand or misread the rows that a state holds. Each is refused, or at the least named.
import type { StoreReader } from '../../contracts/store.ts';
import { refuseChange, type Deploy, type OwnedState } from './deploy.ts';
import { recordOf } from './next-progress.ts';
import { reachedFrom, rewiringOf } from './rewiring.ts';
import { compareSides } from './sides.ts';

const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

async function holdsEntries(store: StoreReader, name: string): Promise<boolean> {
  for await (const page of store.query(name, { limit: 1 })) if (page.length > 0) return true;
  return false;
}

async function heldBy(store: StoreReader, name: string): Promise<string[]> {
  const [windows, waiting] = [await store.openWindows(name), await store.waitingRows(name)];
  return [
    ...(windows > 0 ? [counted(windows, 'open window')] : []),
    ...(waiting > 0 ? [`${counted(waiting, 'row')} waiting for the watermark`] : []),
  ];
}

/** For a state that the program has, and had before. */
export async function checkKeptState(deploy: Deploy, state: OwnedState): Promise<string[]> {
  const { name, operator } = state;
  const { store, wiring } = deploy;
  const record = recordOf(deploy, name);
  const found = await compareSides(store, wiring.outline, state, record?.sides);
  const atRisk = found !== 'same' && (await holdsEntries(store, name));
  if (atRisk && found === 'swapped') {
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
  const harm = record?.used && rewiringOf(deploy, state, record);
  const held = harm ? await heldBy(store, name) : [];
  if (held.length > 0) {
    refuseChange(
      `Cannot resume "${name}": what it holds (${held.join(' and ')}) ${harm}. Wire the program as it was, and ` +
        `change it once a run with --drain has emptied "${name}". Or run with --reset ${name} to discard what it holds.`,
    );
  }
  if (atRisk) {
    return [
      `WARNING: both sides of the join "${name}" have changed beyond recognition. The rows that it holds stay on ` +
        'the side that they came by, so they pair wrongly if the sides have changed places.',
    ];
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
        'groupBy so that it gets no more and with its output merged in where it went, or first run the program as it was with --drain. ' +
        `Or run with --reset ${name} to discard them.`,
    );
  }
  const held = await heldBy(store, name);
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
    if (unrepeatable.some((source) => source.name === name)) {
      return [`WARNING: "${name}" cannot read its rows again, so resetting it brings none of them back.`];
    }
    const fed = new Set(
      outline.places.flatMap(({ node, root }) =>
        root === name && node.kind === 'eventTime' ? wiring.statesUnder(node) : [],
      ),
    );
    const ahead = deploy.head.progress.watermarks.filter(
      ([state]) => fed.has(state) && deploy.kept.has(state),
    );
    const names = ahead.map(([state]) => `"${state}"`).join(', ');
    return [
      `Rewound "${name}": its rows are read again, and add to any state that is kept.`,
      ...(names
        ? [
            `WARNING: rows of "${name}" from before the watermark of ${names} are late unless that is reset too.`,
          ]
        : []),
    ];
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

/** A source reads from its start, or from where it left off. That is wrong if another has read its input meanwhile. */
export function checkNewSources({ wiring, head, kept, reset }: Deploy): string[] {
  const { sources } = wiring.plan;
  const wasUsed = (name: string): boolean =>
    head.progress.program?.links.some(([from]) => from === name) ?? true;
  const gone = [...kept.values()].filter(
    ({ name, kind }) => kind === 'source' && wasUsed(name) && !sources.some((source) => source.name === name),
  );
  return sources.flatMap(({ name, source, nodes }) => {
    if ((kept.has(name) && wasUsed(name)) || reset.includes(name) || source.replayable === false) return [];
    const old = gone.find(({ detail }) => detail === (source.kind ?? 'custom'));
    const fed = old && wiring.outline.namesBelow(nodes).find((other) => kept.has(other));
    if (!fed) return [];
    return `WARNING: if "${name}" is the source "${old.name}" under another name, "${fed}" gets its rows a second time.`;
  });
}

/** The labels of the steps whose letters can still be retried, as no source that is rewound feeds them. */
export function sparedBy({ wiring, head, reset }: Deploy): string[] {
  const { plan, outline } = wiring;
  const old = head.progress.program?.links;
  const rewound = plan.sources.filter(({ name }) => reset.includes(name));
  const fed = outline.nodesBelow(rewound.flatMap(({ nodes }) => nodes));
  // Lookups in one state trade labels when they are reordered, so they count as one.
  const idOf = (step: number): string => `${outline.owns(step)} ${plan.steps[step]!.name}`;
  const fedNow = new Set(fed.flatMap((node) => (node.kind === 'shuffle' ? idOf(node.step) : [])));
  const sources = head.progress.program?.sources.filter(({ name }) => reset.includes(name)) ?? [];
  const fedBefore = new Set(sources.flatMap(({ name }) => [...reachedFrom(old!, name)]));
  return plan.steps.flatMap(({ name, label }, step) =>
    fedNow.has(idOf(step)) || (outline.owns(step) && fedBefore.has(name)) ? [] : label,
  );
}
