import { count, pipeline, readCsv, tumbling, writeJsonl } from 'leister';

const columns = { ts: 'number', campaign: 'string', type: 'string', user: 'string' };

export default pipeline('windows-csv', (p) => {
  p.source('events', readCsv(p.arg('input'), { columns }))
    .eventTime((event) => event.ts, { lag: '5s' })
    .filter((event) => event.type === 'view')
    .groupBy((event) => event.campaign)
    .window(tumbling('10s'))
    .aggregate('views', count())
    .sink('report', writeJsonl(p.arg('output')));
});
