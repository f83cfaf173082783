// leister/core: Storm's spouts, bolts and topologies.
export { LocalCluster, type TopologyInfo } from './run/topology/local-cluster.ts';
export type { ComponentInfo } from './run/topology/monitor.ts';
export { FailedError } from './core/basic-bolt.ts';
export { TopologyBuilder } from './core/builder.ts';
export { LeisterError } from './base/errors.ts';
export { ReplayingSpout } from './core/replaying-spout.ts';
export { isTick } from './core/topology.ts';
export type {
  BasicBolt,
  BasicCollector,
  Bolt,
  BoltCollector,
  CustomGrouping,
  KeyValueState,
  Spout,
  SpoutCollector,
  StatefulBolt,
  TaskContext,
  Topology,
  Tuple,
} from './core/topology.ts';
export type { Trace } from './engine/tracer.ts';
