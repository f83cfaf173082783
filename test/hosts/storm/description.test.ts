import { expect, test } from 'vitest';
import { planSubmission } from '../../../src/run/storm/submission.ts';
import { count, defineSink, fromSpout, pipeline, readLines } from '../../../src/index.ts';

const state = 'postgres://app:hunter2@db/state';
const counting = pipeline('a.b', (p) => {
  const spout = fromSpout(() => ({ outputs: { default: ['word'] }, nextTuple() {} }));
  p.source('text', readLines(p.arg('input')))
    .merge(p.source('live', spout).map(({ word }) => word))
    .groupBy((word) => word)
    .persistentAggregate('counts', count())
    .newValues()
    .sink('out', defineSink({ write() {} }));
});
const submit = (options = {}) => planSubmission(counting, { state, args: { input: '/secret' }, ...options });

test("a pipeline's stages are spread, and its pinned source shares the coordinator's process", () => {
  const { name, conf, components } = submit({ workers: 2, tasks: 5 }).topology;
  expect([name, conf['topology.workers']]).toEqual(['a-b', 2]);
  const senders = ({ inputs }: any) =>
    inputs.flatMap(({ component, stream }: any) => (stream === 'default' ? component : [])).sort();
  expect(components.map((one) => [one.id, one.kind, one.parallelism, senders(one)])).toEqual([
    ['coordinator', 'spout', 1, []],
    ['read', 'bolt', 5, ['coordinator']],
    ['state:counts', 'bolt', 5, ['coordinator', 'read']],
    ['committer', 'bolt', 1, ['coordinator', 'read', 'state:counts']],
    ['sink:out', 'bolt', 1, ['committer', 'coordinator']],
  ]);
});

test('the state and the arguments are not in what Storm shows', () => {
  const { topology, files } = submit();
  expect(JSON.stringify(topology)).not.toMatch(/hunter2|secret/);
  expect(files['leister.json']).toContain(state);
});

test("Storm's own settings are passed on, but for those that the tasks depend on", () => {
  const stormConf = { 'topology.worker.childopts': '-Xmx1g' };
  expect(submit({ stormConf }).topology.conf).toMatchObject(stormConf);
  expect(() => submit({ stormConf: { 'topology.tasks': 3 } })).toThrow(
    /topology.tasks cannot be handed to Storm/,
  );
  expect(() => submit({ state: undefined })).toThrow(/--state postgres/);
});
