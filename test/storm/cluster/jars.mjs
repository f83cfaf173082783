import { mavenJars } from '../../integration/servers/maven.mjs';

export const STORM_VERSION = '2.8.3';

/** The folder of Storm's jars, downloaded once. They hold a ZooKeeper server too. */
export const stormJars = () => mavenJars('storm', [`org.apache.storm:storm-server:${STORM_VERSION}`]);
