// Gets ahead of time what the suites would otherwise wait for. It needs no node_modules, so it can run beside `npm ci`.
import { stormJars } from '../../storm/cluster/jars.mjs';
import { hbaseJars } from './hbase.mjs';
import { hdfsJars } from './hdfs.mjs';
import { installKafkaClient } from './kafka-client.mjs';
import { kafkaJars } from './kafka.mjs';
import { zookeeperJars } from './zookeeper.mjs';

async function fetchJars() {
  // One at a time, since they share Maven's local repository.
  for (const fetch of [kafkaJars, hbaseJars, hdfsJars, zookeeperJars, stormJars]) await fetch();
}

await Promise.all([installKafkaClient(), fetchJars()]);
