import { count, pipeline, readJsonl, tumbling, writeJsonl } from 'leister';

export default pipeline('quiet', (p) => {
  p.source('rows', readJsonl(p.arg('input')))
    .eventTime((row) => row.time, { lag: p.arg('lag'), advanceAfter: p.arg('advanceAfter') })
    .window(tumbling(p.arg('size')))
    .aggregate('counts', count())
    .sink('out', writeJsonl(p.arg('output')));
});
