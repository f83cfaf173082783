import { count, pipeline, readJsonl, sum, tumbling, writeJsonl } from 'leister';

export default pipeline('windows', (p) => {
  p.source('events', readJsonl(p.arg('input')))
    .eventTime((event) => event.t, { lag: p.arg('lag', '0ms') })
    .groupBy(() => 'a')
    .window(tumbling(p.arg('size', '10ms')))
    .aggregate('tens', { rows: count(), times: sum((event) => event.t) })
    .sink('out', writeJsonl(p.arg('output')));
});
