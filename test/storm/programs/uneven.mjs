// Two inputs that are dense at different times, and a few rows that grow large enough to cut a batch.
import { pipeline, readJsonl, writeJsonl } from 'leister';

export default pipeline('uneven', (p) => {
  const side = (name) =>
    p
      .source(name, readJsonl(`${p.arg('folder')}/${name}.jsonl`))
      .eventTime((t) => t, { lag: 0 })
      .groupBy((t) => t);
  side('left')
    .join('pairs', side('right'), { within: 0 })
    .map(({ key }) => [key, 'x'.repeat(key < 3000 ? 2_000_000 : 0)])
    .sink('out', writeJsonl(`${p.arg('folder')}/out.jsonl`));
});
