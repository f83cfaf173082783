import { count, pipeline, readLines, tumbling } from 'leister';

export default pipeline('files', (p) => {
  const how = p.arg('how');
  const lines = p.source('text', readLines(p.arg('input'), how === 'sequence' ? { sequence: 'name' } : {}));
  lines.groupBy(() => 'word').persistentAggregate('totals', count());
  // With `idleAfter`, a run keeps polling at its full rate.
  if (how === 'idle')
    lines
      .eventTime(() => 0, { lag: '1s', idleAfter: '1m' })
      .window(tumbling('1h'))
      .aggregate('hours', count());
});
