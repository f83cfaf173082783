// Records a story, cuts its power at many moments, and has each image checked.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, realpathSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { seededRandom } from '../../../dist/testing/simulator/random.js';
import { Disk, isMapped } from './disk.mjs';
import { imageLayer, readFolder, writeFolder } from './folder.mjs';
import { Recording } from './record.mjs';

const CHILD = join(import.meta.dirname, 'child.mjs');
const HANG_MS = 120_000;
const IMAGES_PER_ROUND = 200;

/** Plays the story's acts one after another. What one leaves unsynced is still so in the next. */
export async function record(story, seed) {
  const { acts, prepare } = await import(/* @vite-ignore */ `./${story}.mjs`);
  const scratch = realpathSync(mkdtempSync(join(tmpdir(), 'leister-power-')));
  const root = join(scratch, 'disk');
  const place = { story, seed, scratch, root };
  mkdirSync(root);
  prepare?.(place);
  const recording = new Recording(root, readFolder(root), scratch);
  const { events } = recording;
  const random = seededRandom(seed);
  const moments = [];
  for (const [act, { name, killAt }] of acts.entries()) {
    const from = events.length;
    const kill = killAt && killAt[0] + Math.floor(random() * (killAt[1] - killAt[0]));
    await recording.run([CHILD, JSON.stringify({ place, act })], kill);
    requireComplete(events, root, name);
    // Just before a sync ends, the most is unsynced and promised. An earlier cut can leave nothing that this one cannot.
    let followsRename = false;
    for (let at = from; at < events.length; at++) {
      const { type, path, names } = events[at];
      if (type === 'sync') moments.push({ act, at, when: `in the sync of ${path}`, followsRename });
      followsRename = names?.length > 1 || (followsRename && type !== 'sync');
    }
    moments.push({ act, at: events.length, when: 'at its end' });
  }
  return { place, acts, events, moments, lay: imageLayer(root, recording.nodes, join(scratch, 'spare')) };
}

/** A call that the recorder misses or misreads would make every image a lie. */
function requireComplete(events, root, act) {
  const disk = new Disk();
  for (const event of events) disk.apply(event);
  const [replayed, real] = [disk.contents(), readFolder(root)].map(
    (entries) => new Map(entries.map(({ path, bytes }) => [path, isMapped(path) ? undefined : bytes])),
  );
  assert.deepEqual([...replayed.keys()].sort(), [...real.keys()]);
  for (const [path, bytes] of real) {
    assert(!bytes || bytes.equals(replayed.get(path)), `The recording of "${act}" does not give ${path}.`);
  }
}

/** Acts take turns. Rare moments, such as a rename or a folder's sync, are favoured, or the commits would drown them. */
function chooseMoments({ acts, moments }, count, random) {
  const oneOf = (items) => items[Math.floor(random() * items.length)];
  const turns = acts.flatMap(({ weight = 1 }, act) => Array(weight).fill(act));
  return Array.from({ length: count }, (_, i) => {
    const all = moments.filter(({ act }) => act === turns[i % turns.length]);
    const renames = all.filter(({ followsRename }) => followsRename);
    if (renames.length > 0 && random() < 0.3) return oneOf(renames);
    if (random() < 0.5) return oneOf(all);
    const when = oneOf([...new Set(all.map((moment) => moment.when))]);
    return oneOf(all.filter((moment) => moment.when === when));
  }).sort((a, b) => a.at - b.at);
}

/** Yields `{ act, when, image, problem }` for each of `count` cuts. There is no problem if the image resumed exactly. */
export async function* cuts(recorded, count) {
  const { place, acts, events, lay } = recorded;
  const random = seededRandom(place.seed);
  const disk = new Disk();
  let applied = 0;
  let checker;
  try {
    for (const { act, at, when } of chooseMoments(recorded, count, random)) {
      while (applied < at) disk.apply(events[applied++]);
      const image = disk.cut(random);
      lay(image);
      checker ??= startChecker(place);
      const told = events.slice(0, at).flatMap(({ fact }) => fact ?? []);
      const { problem } = await checker.ask({ act, told, seed: Math.floor(random() * 2 ** 30) });
      if (problem) {
        // A run that failed may still hold files.
        await checker.end();
        checker = undefined;
      }
      yield { act: acts[act].name, when, image, problem };
    }
  } finally {
    await checker?.end();
  }
}

function startChecker(place) {
  const child = fork(CHILD, [JSON.stringify({ place })], {
    cwd: place.root,
    execArgv: ['--max-semi-space-size=64'],
  });
  const died = once(child, 'exit').then(([code, signal]) => [
    { problem: `The run hung or died (${signal ?? code}).` },
  ]);
  const end = () => (child.kill('SIGKILL'), died);
  async function ask(question) {
    const limit = setTimeout(end, HANG_MS);
    child.send(question);
    const [answer] = await Promise.race([once(child, 'message'), died]);
    clearTimeout(limit);
    return answer;
  }
  return { ask, end };
}

/** Records anew for each round, until so many `images` are checked or until the `deadline`. Failed ones are kept. */
export async function soakPower({ seed, images, deadline }) {
  const report = { seed, images: 0, failures: 0, recordings: 0, acts: {} };
  for (; report.images < images && Date.now() < deadline; seed++) {
    const round = Math.min(IMAGES_PER_ROUND, images - report.images);
    const upgrades = Math.floor(round / 8);
    for (const [story, count] of Object.entries({ upgrade: upgrades, life: round - upgrades })) {
      const recorded = await record(story, seed);
      const { scratch } = recorded.place;
      const failuresBefore = report.failures;
      report.recordings++;
      for await (const { act, when, image, problem } of cuts(recorded, count)) {
        report.images++;
        report.acts[act] = (report.acts[act] ?? 0) + 1;
        if (problem) {
          const kept = join(scratch, `failed-${++report.failures}`);
          writeFolder(kept, image);
          console.error(`Seed ${seed}, ${act}, cut ${when}: ${problem}\nThe image is in ${kept}.\n`);
        }
        if (Date.now() >= deadline) break;
      }
      if (report.failures === failuresBefore) rmSync(scratch, { recursive: true });
    }
    console.error(JSON.stringify({ images: report.images, failures: report.failures }));
  }
  return report;
}
