// Changes that would strand or misread the rows that a state holds. Each is refused, or at the least named.
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import { counted } from '../../base/words.ts';
import type { StoreReader } from '../../contracts/store.ts';
import { isArchive, PART } from '../../contracts/stored.ts';
import { describeUnusedArchive } from './archives.ts';
import { holdsEntries, recordOf, type Deploy, type OwnedState } from './deploy.ts';
import { rebuildFlag } from './rebuild-scope.ts';
import { rewiringOf } from './rewiring.ts';
import { compareSides } from './sides.ts';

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
  // What follows a table is refilled if it has been rewired.
  if (operator.takesChanges || operator.shape.kind === PART) return [];
  const record = recordOf(deploy, name);
  if (operator.mirrors && record?.used === false) {
    return [
      `WARNING: the table "${name}" is back, and has missed whatever was read without it, deletions too. To bring it ` +
        'up to date, reset it and its source.',
    ];
  }
  const found = await compareSides(store, wiring.outline, state, record?.sides);
  const atRisk =
    found !== 'same' && ((await holdsEntries(store, name)) || (await store.waitingRows(name)) > 0);
  if (atRisk && found === 'swapped') {
    refuse(
      'STATE_SHAPE_CHANGED',
      `Cannot resume the join "${name}": its two sides have changed places, so the rows that it holds would be ` +
        'paired with rows of their own kind. Put the sides back, and swap left and right in a map after the join. ' +
        `Or run with ${option({ reset: [name] })} to discard those rows.`,
    );
  }
  if (
    operator.hasUserTimers &&
    !operator.clocks!.includes('event') &&
    (await store.lastTimer(name, 'event'))
  ) {
    refuse(
      'STATE_SHAPE_CHANGED',
      `Cannot resume "${name}": it holds rows or timers that wait for event time, but its stream no longer has a ` +
        `time, so they would wait for ever. Put eventTime back, or first run the program as it was with ${option({ drain: true })}. ` +
        `Or run with ${option({ reset: [name] })} to discard all that it holds.`,
    );
  }
  const harm = record?.used && rewiringOf(deploy, state, record);
  const held = harm ? await heldBy(store, name) : [];
  if (held.length > 0) {
    refuse(
      'STATE_SHAPE_CHANGED',
      `Cannot resume "${name}": what it holds (${held.join(' and ')}) ${harm}. Wire the program as it was, and ` +
        `change it once a run with ${option({ drain: true })} has emptied "${name}". Or run with ${option({ reset: [name] })} to discard what it holds.`,
    );
  }
  if (atRisk) {
    return [
      `WARNING: both sides of the join "${name}" have changed beyond recognition. The rows that it holds stay on ` +
        'the side that they came by, so they pair wrongly if the sides have changed places.',
    ];
  }
  if (operator.keepsLatest && record?.used === false && (await holdsEntries(store, name))) {
    return [
      `WARNING: "${name}" has missed any right rows that were read while the program lacked it, so it may pair left ` +
        `rows with ones that those had replaced. To discard what it holds, run with ${option({ reset: [name] })}.`,
    ];
  }
  if (record?.used === false) {
    return [
      `WARNING: "${name}" is back, and lacks any rows that were read without it. What it holds goes on to what follows ` +
        `it. To bring it up to date, run with ${rebuildFlag(deploy.head.progress, name)}.`,
    ];
  }
  const waiting =
    record?.timed && !operator.timed && operator.hasUserTimers ? await store.waitingRows(name) : 0;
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
  if (kind === PART) return isArchive(kept.get(name)!) ? [describeUnusedArchive(name)] : [];
  const notices = [`"${name}" is no longer used. It is kept; ${option({ reset: [name] })} removes it.`];
  if (kind === 'source' || kind === 'sink') return notices;
  const record = recordOf(deploy, name);
  const waiting = await store.waitingRows(name);
  const owed = record?.used
    ? record.feeds.find((other) => names.includes(other) && recordOf(deploy, other)?.partOf === undefined)
    : undefined;
  if (waiting > 0 && owed !== undefined) {
    refuse(
      'STATE_SHAPE_CHANGED',
      `Cannot resume without "${name}": it holds ${counted(waiting, 'row')} waiting for the watermark, which would ` +
        `never reach "${owed}". Keep it in the program until they have left it, with .filter(() => false) before its ` +
        'groupBy so that it gets no more, and with its output merged in where it went. Or first run the program as ' +
        `it was with ${option({ drain: true })}. Or run with ${option({ reset: [name] })} to discard them.`,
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
