import type { Plan } from '../contracts/plan.ts';
import { TopologyBuilder } from '../core/builder.ts';
import type { Bolt, Spout, Topology } from '../core/topology.ts';
import { Committer } from './commit/committer.ts';
import { SinkBolt } from './commit/sink-bolt.ts';
import { CoordinatorSpout } from './coordinator/spout.ts';
import { KeyedStage } from './keyed/keyed-stage.ts';
import { userMetricsOf } from './meter.ts';
import type { BatchEnv } from './protocol.ts';
import { SourceStage } from './source/source-stage.ts';
import { StageBolt, type Stage } from './stage-bolt.ts';
import { COMMITTER, COORDINATOR, readerOf, sinkComponent, stateComponent, Wiring } from './wiring.ts';

/** Gives the function that makes a task of any of the plan's components. */
export function componentsOf(wiring: Wiring, env: BatchEnv): (id: string) => Spout | Bolt {
  const { plan } = wiring;
  const userMetrics = userMetricsOf(plan);
  const stageOf = (id: string): Stage => {
    if (id === COMMITTER) return new Committer(wiring);
    const step = plan.steps.find(({ name }) => stateComponent(name) === id);
    return step ? new KeyedStage(wiring, step.name) : new SourceStage(wiring, id);
  };
  return (id) => {
    if (id === COORDINATOR) return new CoordinatorSpout(wiring, env);
    const sink = plan.sinks.find(({ name }) => sinkComponent(name) === id);
    return sink
      ? new SinkBolt(env, plan.name, sink.name, sink.sink)
      : new StageBolt(env, () => stageOf(id), userMetrics);
  };
}

/** A plan as ordinary spouts and bolts. Every stream is direct, since senders must count what each task gets. */
export function buildTopology(plan: Plan, env: BatchEnv, parallelism: number): Topology {
  const wiring = new Wiring(plan);
  const create = componentsOf(wiring, env);
  const builder = new TopologyBuilder();
  const addBolt = (
    id: string,
    tasks: number,
    inputs: readonly string[],
  ): ReturnType<typeof builder.setBolt> => {
    const bolt = builder.setBolt(id, () => create(id) as Bolt, tasks);
    for (const input of new Set([COORDINATOR, ...inputs])) bolt.directGrouping(input);
    return bolt;
  };
  builder.setSpout(COORDINATOR, () => create(COORDINATOR) as Spout).pinToMainThread();
  for (const id of wiring.readers) {
    if (id === readerOf(true)) addBolt(id, 1, []).pinToMainThread();
    else addBolt(id, parallelism, wiring.frontReaders);
  }
  for (const name of new Set(plan.steps.map((step) => step.name))) {
    const senders = plan.steps.flatMap((step, index) => (step.name === name ? wiring.senders[index]! : []));
    addBolt(stateComponent(name), wiring.isSerial(name) ? 1 : parallelism, senders);
  }
  addBolt(COMMITTER, 1, [...wiring.readers, ...wiring.states]).pinToMainThread();
  for (const { name } of plan.sinks) addBolt(sinkComponent(name), 1, [COMMITTER]).pinToMainThread();
  return builder.createTopology();
}
