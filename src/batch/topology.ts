import type { Plan } from '../contracts/plan.ts';
import { TopologyBuilder } from '../core/builder.ts';
import type { Topology } from '../core/topology.ts';
import { Committer } from './committer.ts';
import { CoordinatorSpout } from './coordinator/spout.ts';
import { KeyedStage } from './keyed-stage.ts';
import { userMetricsOf } from './meter.ts';
import type { BatchEnv } from './protocol.ts';
import { SinkBolt } from './sink-bolt.ts';
import { SourceStage } from './source-stage.ts';
import { StageBolt, type Stage } from './stage-bolt.ts';
import { COMMITTER, COORDINATOR, readerOf, sinkComponent, stateComponent, Wiring } from './wiring.ts';

/** A plan as ordinary spouts and bolts. Every stream is direct, since senders must count what each task gets. */
export function buildTopology(plan: Plan, env: BatchEnv, parallelism: number): Topology {
  const wiring = new Wiring(plan);
  const userMetrics = userMetricsOf(plan);
  const bolt = (newStage: () => Stage) => () => new StageBolt(env, newStage, userMetrics);
  const builder = new TopologyBuilder();
  builder.setSpout(COORDINATOR, () => new CoordinatorSpout(wiring, env)).pinToMainThread();

  for (const id of wiring.readers) {
    const pinned = id === readerOf(true);
    const reader = builder.setBolt(
      id,
      bolt(() => new SourceStage(wiring, id)),
      pinned ? 1 : parallelism,
    );
    reader.directGrouping(COORDINATOR);
    if (pinned) reader.pinToMainThread();
  }

  for (const name of new Set(plan.steps.map((step) => step.name))) {
    const state = builder.setBolt(
      stateComponent(name),
      bolt(() => new KeyedStage(wiring, name)),
      wiring.isSerial(name) ? 1 : parallelism,
    );
    const senders = plan.steps.flatMap((step, index) => (step.name === name ? wiring.senders[index]! : []));
    for (const id of new Set([COORDINATOR, ...senders])) state.directGrouping(id);
  }

  const committer = builder.setBolt(
    COMMITTER,
    bolt(() => new Committer(wiring)),
  );
  committer.pinToMainThread();
  for (const id of [COORDINATOR, ...wiring.readers, ...wiring.states]) committer.directGrouping(id);

  for (const { name, sink } of plan.sinks) {
    builder
      .setBolt(sinkComponent(name), () => new SinkBolt(env, plan.name, name, sink))
      .pinToMainThread()
      .directGrouping(COORDINATOR)
      .directGrouping(COMMITTER);
  }
  return builder.createTopology();
}
