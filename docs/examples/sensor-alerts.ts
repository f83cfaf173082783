// Alerts for a device whose mean over five minutes is above 80 degrees, or that says nothing for ten minutes.
//   leister run sensor-alerts.ts --arg input=readings.csv --arg output=alerts.jsonl --follow
// Silence is measured in event time, by the other devices' readings. Under --drain every device ends silent.
import { pipeline, readCsv, writeJsonl, sliding, mean } from 'leister';

const CELSIUS_MAX = 80;
const SILENCE_MS = 10 * 60_000;

type Silent = { alert: 'silent'; device: string; since: number };

export default pipeline('sensor-alerts', (p) => {
  const devices = p
    .source(
      'readings',
      readCsv(p.arg('input'), { columns: { time: 'time', device: 'string', celsius: 'number?' } }),
    )
    .eventTime((reading) => reading.time, { lag: p.arg('lag', '30s') })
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
        if (heard !== undefined) timers.delete(heard + SILENCE_MS);
        state.set(time);
        timers.set(time + SILENCE_MS);
      },
      onTimer(time, { key, state, emit }) {
        emit({ alert: 'silent', device: key, since: time - SILENCE_MS });
        state.delete();
      },
    }),
    { order: 'eventTime' },
  );

  hot.merge(silent).sink('alerts', writeJsonl(p.arg('output')));
});
