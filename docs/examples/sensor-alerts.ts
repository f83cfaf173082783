// Alerts for a device whose mean over five minutes is above 80 degrees, or that says nothing for ten minutes.
//   leister run sensor-alerts.ts --arg input=readings.csv --arg output=alerts.jsonl --follow
// Silence is measured in event time, which the other devices' readings move. When all are silent, advanceAfter
// hands over to the clock. Under --drain every device ends silent.
import { pipeline, readCsv, writeJsonl, sliding, mean } from 'leister';

const CELSIUS_MAX = 80;

type Silent = { alert: 'silent'; device: string; since: number };

export default pipeline('sensor-alerts', (p) => {
  const silenceMs = Number(p.arg('silentMinutes', '10')) * 60_000;
  const devices = p
    .source(
      'readings',
      readCsv(p.arg('input'), { columns: { time: 'time', device: 'string', celsius: 'number?' } }),
    )
    .eventTime((reading) => reading.time, {
      lag: p.arg('lag', '30s'),
      advanceAfter: p.arg('advanceAfter', '1m'),
    })
    .groupBy((reading) => reading.device);

  const hot = devices
    .window(sliding('5m', '1m'))
    .aggregate(
      'temperature',
      mean((reading) => reading.celsius),
    )
    .filter(({ value }) => value !== null && value > CELSIUS_MAX)
    .map(({ key, start, end, value }) => ({ alert: 'hot', device: key, start, end, celsius: value }));

  const silent = devices.statefulBolt<number, Silent>(
    'last-heard',
    () => ({
      execute(_, { time, state, timers }) {
        const heard = state.get();
        if (heard !== undefined) timers.delete(heard + silenceMs);
        state.set(time);
        timers.set(time + silenceMs);
      },
      onTimer(time, { key, state, emit }) {
        emit({ alert: 'silent', device: key, since: time - silenceMs });
        state.delete();
      },
    }),
    { order: 'eventTime' },
  );

  hot.merge(silent).sink('alerts', writeJsonl(p.arg('output')));
});
