import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { TopologyBuilder } from '../../src/core/builder.ts';
import { resolveConfig } from '../../src/core/config.ts';
import { layoutOf } from '../../src/engine/layout.ts';
import { root } from '../support/files.ts';

const spout = () => ({
  outputs: { default: ['word'], picked: { fields: ['word'], direct: true } },
  nextTuple() {},
});
const bolt = () => ({ execute() {} });

test.each<[string, (builder: any) => unknown, RegExp]>([
  [
    'an unknown component',
    (b) => b.setBolt('b', bolt).shuffleGrouping('wrods'),
    /"b".*"wrods".*mean "words"/,
  ],
  ['an unknown stream', (b) => b.setBolt('b', bolt).allGrouping('words', 'piked'), /"piked".*mean "picked"/],
  ['an unknown field', (b) => b.setBolt('b', bolt).fieldsGrouping('words', ['wrd']), /"wrd".*mean "word"/],
  [
    'fields that are no list',
    (b) => b.setBolt('b', bolt).fieldsGrouping('words', 'word'),
    /list of field names/,
  ],
  ['a duplicate id', (b) => b.setBolt('words', bolt), /Two components have the id "words"/],
  ['a reserved id', (b) => b.setBolt('__acker', bolt), /does not start with "__"/],
  [
    'a plain grouping on a direct stream',
    (b) => b.setBolt('b', bolt).allGrouping('words', 'picked'),
    /Use directGrouping/,
  ],
  [
    'a direct grouping on a plain stream',
    (b) => b.setBolt('b', bolt).directGrouping('words'),
    /it is not direct/,
  ],
  ['a second subscription', (b) => b.setBolt('b', bolt).allGrouping('words').noneGrouping('words'), /twice/],
  ['an instance in place of a factory', (b) => b.setBolt('b', bolt()), /a function that makes one/],
  ['a class in place of a factory', (b) => b.setBolt('b', class {}), /a function that makes one/],
  ['an async factory', (b) => b.setBolt('b', async () => bolt()), /is async/],
  ['a bolt without execute', (b) => b.setBolt('b', spout), /method execute for "b"/],
  ['a stateful bolt without initState', (b) => b.setStatefulBolt('b', bolt), /method initState/],
  ['no executors', (b) => b.setBolt('b', bolt, 0), /0 executors/],
  ['outputs as a list', (b) => b.setBolt('b', () => ({ ...bolt(), outputs: ['word'] })), /outputs of "b"/],
  [
    'a timeout on one component',
    (b) => b.setBolt('b', bolt).addConfiguration('topology.message.timeout.secs', 1),
    /one component/,
  ],
])('%s is refused by name', (_, mistake, message) => {
  const builder = new TopologyBuilder();
  builder.setSpout('words', spout);
  expect(() => (mistake(builder), builder.createTopology())).toThrow(
    expect.objectContaining({ name: 'LeisterError', message: expect.stringMatching(message) }),
  );
});

test('a topology needs a spout', () => {
  expect(() => new TopologyBuilder().createTopology()).toThrow(/no spout/);
});

test('tasks follow executors, setNumTasks and the cap on parallelism', () => {
  const builder = new TopologyBuilder();
  builder.setSpout('words', spout, 2);
  builder.setBolt('capped', bolt, 2).setNumTasks(9).fieldsGrouping('words', 'default', ['word']);
  builder.setBolt('own cap', bolt, 9).setMaxTaskParallelism(4).shuffleGrouping('words');
  const config = resolveConfig({ 'topology.max.task.parallelism': 3, 'topology.workers': 2 });
  const { tasksOf } = layoutOf(builder.createTopology(), config);
  expect(['words', 'capped', 'own cap', '__acker'].map(tasksOf)).toEqual([
    [1, 2],
    [3, 4, 5],
    [6, 7, 8, 9],
    [10, 11],
  ]);
});

test.each([
  [{ 'topology.max.spout.pendin': 1 }, /mean "topology.max.spout.pending"/],
  [{ 'topology.workers': '2' }, /"topology.workers" is '2', but must be a whole number/],
  [{ 'topology.workers': null }, /is null/],
  [{ 'topology.message.timeout.secs': NaN }, /is NaN/],
  [{ 'topology.debug': 1 }, /true or false/],
  [{ topology: { workers: 2 } }, /in full/],
])('the configuration %j is refused', (layer, message) => {
  expect(() => resolveConfig(layer)).toThrow(message);
});

test('later layers win, undefined sets nothing, and other keys pass through', () => {
  const mine = { any: 'thing' };
  const config = resolveConfig(
    { 'topology.workers': 2, 'topology.debug': true },
    { 'topology.workers': 3, 'topology.debug': undefined, mine },
  );
  expect([config['topology.workers'], config['topology.debug']]).toEqual([3, true]);
  expect(config.mine).toBe(mine);
});

test('the reference lists every setting with its default', () => {
  const page = readFileSync(join(root, 'docs/configuration.md'), 'utf8');
  const listed = new Map(
    [...page.matchAll(/^\| `(topology\.[\w.]+)` +\| (.*?) +\|/gm)].map(([, key, text]) => [key, text]),
  );
  const defaults = Object.entries(resolveConfig());
  expect([...listed.keys()].sort()).toEqual(defaults.map(([key]) => key).sort());
  for (const [key, value] of defaults) {
    if (value !== null && key !== 'topology.name') expect(listed.get(key), key).toBe(`\`${value}\``);
  }
});
