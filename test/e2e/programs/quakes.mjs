import { count, countDistinct, max, pipeline, readCsv, sum, tumbling, writeJsonl } from 'leister';

export default pipeline('quakes', (p) => {
  const columns = { time: 'time', mag: 'number?', net: 'string', place: 'string' };
  p.source('quakes', readCsv(p.arg('input'), { columns }))
    .eventTime((quake) => quake.time, { lag: p.arg('lag') })
    .groupBy((quake) => quake.net)
    .window(tumbling('day'))
    .aggregate('daily', {
      quakes: count(),
      strongest: max((quake) => quake.mag),
      hundredths: sum((quake) => (quake.mag === null ? null : Math.round(quake.mag * 100))),
      places: countDistinct((quake) => quake.place),
    })
    .sink('report', writeJsonl(p.arg('output')));
});
