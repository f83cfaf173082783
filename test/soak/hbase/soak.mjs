import { startHBase } from '../../integration/servers/hbase.mjs';
import { startHdfs } from '../../integration/servers/hdfs.mjs';
import { killOnHBase } from './kills.mjs';

/** So many kills of a run, and one each of HBase and its gateway. Only on HDFS does HBase promise to survive its own. */
export async function soakHBase({ seed, kills }) {
  const hdfs = await startHdfs();
  let hbase;
  try {
    hbase = await startHBase({ hdfs });
    return await killOnHBase(hbase, { seed, kills, servers: hbase.processes });
  } finally {
    await hbase?.stop();
    await hdfs.stop();
  }
}
