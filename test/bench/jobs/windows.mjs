import { count, pipeline, readJsonl, tumbling, writeJsonl } from 'leister';

export default pipeline('windows', (p) => {
  p.source('events', readJsonl(p.arg('input')))
    .eventTime((event) => event.ts, { lag: '5s' })
    .filter((event) => event.type === 'view')
    .groupBy((event) => event.campaign)
    .window(tumbling('10s'))
    .aggregate('views', count())
    .sink('report', writeJsonl(p.arg('output')));
});
