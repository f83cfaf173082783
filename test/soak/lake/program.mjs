// The program that is killed: three sinks, one for each format, share a folder.
import { pipeline, readJsonl, writeFiles } from 'leister';
import { parquet } from 'leister/parquet';

const columns = { id: 'bigint', cents: 'bigint', note: 'string' };

export default pipeline('lake', (p) => {
  const payments = p.source('payments', readJsonl(p.arg('input')));
  const options = { partitionBy: ({ shop }) => ({ store: shop }), rollAfter: '2s', rollAtMb: 0.02 };
  for (const [name, format] of Object.entries({ jsonl: 'jsonl', csv: 'csv', parquet: parquet({ columns }) }))
    payments.sink(name, writeFiles(p.arg('target'), { format, ...options }));
});
