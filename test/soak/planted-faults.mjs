// The faults that `npm run planted` puts into the built engine. An edit is a file of dist/.modules, a text that
// the file holds once, and what replaces that.
const STORE = 'stores/sqlite/store.js';
const DRAIN = 'batch/coordinator/drain.js';
const EVENT_TIME = 'batch/chain/event-time.js';
const NEXT_PROGRESS = 'batch/deploy/next-progress.js';
const STORED_ROWS = 'batch/deploy/stored-rows.js';
const TASK_STATE = 'batch/keyed/state/task-state.js';
const TIMER_RUN = 'batch/keyed/timer-run.js';
const STAGED = 'return { ...rest, changes: changesOf(entries, timers) };';

/** That part of a write set goes into the store as it is staged, ahead of the commit. */
const early = (part) => [
  STORE,
  STAGED,
  `this.file.writeNow(() => this.#apply({ ${part}: rest.${part} }, readHead(this.file).txid + 1, 'early'));
   return { ...rest, ${part}: [], changes: changesOf(entries, timers) };`,
];

/** For the test kit to find. Each has a name, the pipeline that it is sought with, and its edits. */
const FOR_THE_KIT = [
  ['no fence', 'word-count', [STORE, 'head.owner !== owner || head.attempt !== attempt || ', '']],
  ['positions committed apart from state', 'word-count', early('partitions')],
  ['the outbox sent before the commit', 'word-count', early('outbox')],
  ['dead letters stored before the commit', 'dead-letters', early('letters')],
  [
    'a cache kept across attempts',
    'word-count',
    [TASK_STATE, 'export class', 'const kept = new WeakMap();\nexport class'],
    [TASK_STATE, 'this.cells = new Cells(', 'this.cells = kept.get(context) ?? new Cells('],
    [TASK_STATE, 'for (const clock of clocks) {', 'kept.set(context, this.cells);\n$&'],
  ],
  [
    'timers not stored',
    'tumbling',
    ['batch/keyed/state/timer-queue.js', 'if (set.length + deleted.length === 0)', 'if (true)'],
  ],
  [
    'no chunk count',
    'word-count',
    ['batch/keyed/keyed-stage.js', ' && chunks.length >= expected', ''],
    ['batch/keyed/keyed-stage.js', ' && chunks.length === expected', ''],
  ],
  [
    'no rollback of a broken transaction',
    'word-count',
    [
      'stores/sqlite/connection.js',
      'if (isOpen && this.db.inTransaction)',
      "$& this.sql('COMMIT').run();\nif (false)",
    ],
  ],
  [
    "a partition's watermark forgotten in a recovery",
    'tumbling',
    ['batch/source/holdings.js', 'newWatermark(time.watermark ?? NO_TIME', 'newWatermark(NO_TIME'],
  ],
  [
    'the outbox emptied only after a commit',
    'word-count',
    ['batch/coordinator/attempt.js', 'async deliver(occasion) {', '$&\nreturn;'],
  ],
  [
    'a delivery recorded before the write',
    'word-count',
    ['batch/commit/sink-writer.js', 'this.txid = txid;', '$&\nawait this.#update({ delivered: txid });'],
  ],
  [
    'messages of an abandoned attempt accepted',
    'word-count',
    ['batch/stage-bolt.js', 'message.attempt < attempt.number || ', ''],
  ],
  [
    'a timeout taken for an ack',
    'word-count',
    ['batch/coordinator/attempt.js', "if (outcome !== 'acked')", 'if (false)'],
  ],
];

/** For the generated search to find, which is told nothing about them. Each has a name and its edits. */
const FOR_THE_SEARCH = [
  // Identity
  [
    'watermarks found by position',
    [
      'batch/event-times.js',
      'const score = likeness(before, now, isState);',
      'const score = before.slot === now.slot && [1];',
    ],
  ],
  [
    'the watermarks of a removed eventTime forgotten',
    ['batch/source/partition.js', 'return state.times[place] ?? {', 'return {'],
  ],
  [
    "a state's watermark written into a partition's",
    [EVENT_TIME, 'const before = cursor.time;', 'partition.watermark = watermark;\n$&'],
  ],
  ['swapped join sides accepted', [STORED_ROWS, "atRisk && found === 'swapped'", 'false']],
  ['waiting rows stranded in a removed name', [STORED_ROWS, 'waiting > 0 && owed !== undefined', 'false']],
  [
    'waiting rows stranded without event time',
    [STORED_ROWS, 'if (operator.hasUserTimers &&', 'if (false &&'],
  ],

  ['held rows rerouted in silence', [STORED_ROWS, 'record?.used && rewiringOf(', 'false && rewiringOf(']],

  // A changed ttl
  ['a changed ttl refused', ['batch/deploy/shapes.js', ' || forms?.has(saved.detail)', '']],
  [
    'stored keys given no expiry by a new ttl',
    ['operators/ttl.js', 'armExpiry(written ?? entry.written, ttl, keyed);', 'if (written === undefined) $&'],
  ],
  ['a shorter ttl not applied to stored keys', [NEXT_PROGRESS, 'ttl && ttl.ms < (', 'false && ttl.ms < (']],
  [
    'waiting rows stranded by a removed ttl',
    [NEXT_PROGRESS, "conversions.push({ of: 'timers', name });", ''],
  ],
  [
    'a new ttl counted from the watermark',
    [
      'batch/event-times.js',
      'time?.latest ?? (time?.watermark ?? NO_TIME) + node.lagMs',
      'time?.watermark ?? NO_TIME',
    ],
  ],
  [
    'only the first page of keys converted',
    ['batch/keyed/convert-keys.js', 'return keys[limit];', 'return undefined;'],
  ],

  // Order
  [
    'one order id for a timer that fires twice',
    [TIMER_RUN, 'if (stored.phase !== Phase.After)', 'if (false)'],
  ],
  [
    'one order id for a row that is read again',
    ['batch/source/partition.js', 'record.resetAt === undefined ?', 'true ?'],
  ],
  [
    'a keyed step takes rows sender by sender',
    ['batch/keyed/step-run.js', 'const merges = wiring', 'const merges = false && wiring'],
  ],
  [
    'a sink takes rows sender by sender',
    ['batch/chain/chain.js', 'const merges = isShared', 'const merges = false'],
  ],
  ['waiting rows of one time released by key', [TIMER_RUN, 'if (keepsOrder && ', 'if (false && ']],
  [
    'tasks release waiting rows each at its own pace',
    ['batch/wiring.js', "operator.passes === 'time' && dependsOnOrder(owner)", "operator.passes === 'never'"],
  ],

  [
    'a timer overtakes the row that set it',
    [TIMER_RUN, '(isInQueue && this.#rowBehind(stored)) || stored', 'stored'],
  ],

  // After a resume
  [
    'a key taken for loaded after its first page',
    [
      'batch/keyed/state/range-index.js',
      'return this.#coveredTo(key, subkey) !== subkey;',
      "return this.#coveredTo(key, '') !== '';",
    ],
  ],

  [
    'a timer page that is full of bytes taken for the last',
    ['batch/keyed/state/timer-queue.js', ' >= readBytes;', ' >= Infinity;'],
  ],

  // Dead letters
  [
    'a letter holds the row as a function left it',
    ['batch/chain/functions.js', 'const { keepsRows } = chain.changes;', 'const keepsRows = false;'],
  ],
  [
    'a letter holds the row as a key function left it',
    ['batch/chain/shuffle.js', 'import { snapshot } from', 'const snapshot = (row) => row;\nimport {} from'],
  ],
  [
    'a letter holds the row as eventTime left it',
    [EVENT_TIME, 'asRead = picksField ? row : snapshot(row)', 'asRead = row'],
  ],
  [
    'mapAsync tried again with a changed row',
    ['batch/chain/map-async.js', 'failures === 1 ? given : snapshot(call.row)', 'given'],
  ],
  ["a letter's step found by position", ['batch/ways.js', 'if (!way)', 'if (true)']],
  ['a letter retried across a moved step', ['batch/ways.js', 'crossed ? Infinity', 'false ? Infinity']],
  [
    'a retried row lands in another session',
    ['operators/session-window.js', ' && found[1].start <= time', ''],
  ],
  [
    'a retried row revives an expired value',
    ['operators/aggregate.js', 'if (!ordered || entry?.restamped)', 'if (true)'],
  ],
  [
    'a retried row keeps its old lookup',
    ['batch/keyed/step-retries.js', 'const key = lookupKeyOf(run, letter);', 'const key = undefined;'],
  ],

  ['a letter retried on a rewired branch', ['batch/ways.js', ' && hasSameReach(outline, [found], way)', '']],

  // Drains, and the end of a run
  [
    'a throw in a drain retried for ever',
    [
      DRAIN,
      '(progress.drain?.left.includes(name) ?? true)',
      '(!progress.drain || [progress.drain.name, ...progress.drain.left].includes(name))',
    ],
    [
      DRAIN,
      'while (drain.left.includes(name))',
      'for (let first = true; first || drain.left.includes(name); first = false)',
    ],
  ],
  [
    'a drain expires keys in event time',
    [DRAIN, 'latestEventTime(wiring, name, progress, partitions) + 1', 'Infinity'],
  ],
  [
    'a drain expires keys by the clock',
    ['batch/keyed/keyed-stage.js', 'expireTo: nowMs', 'expireTo: Infinity'],
  ],
  ['keys that a drain spared never expire', ['batch/commit/progress.js', 'putOff.length > 0 &&', 'false &&']],
  [
    'a drain goes on for a state that was reset',
    [NEXT_PROGRESS, 'kept.has(name) && names.includes(name)', 'names.includes(name)'],
  ],
  ['no drain after a reset or a return', [NEXT_PROGRESS, 'drained && !isAltered', 'drained']],
  [
    'the clock runs on at the end of the input',
    ['batch/coordinator/reading.js', '!follow && last.rows === 0', 'false'],
  ],
  [
    'timers on two clocks set each other for ever',
    ['operators/stateful-bolt.js', 'fired.time : fired?.value;', 'fired.time : undefined;'],
  ],
];

export const FAULTS = [
  ...FOR_THE_KIT.map(([name, pipeline, ...edits]) => ({ name, pipeline, edits })),
  ...FOR_THE_SEARCH.map(([name, ...edits]) => ({ name, edits })),
];
