// Each route's latency over five minutes: the median, p99, the spread and the slowest request, and about how many users.
//   leister run route-latency.ts --arg input=requests.jsonl --arg output=latency.jsonl --follow
// A window's state stays small however many requests it has.
import {
  pipeline,
  readJsonl,
  writeJsonl,
  tumbling,
  count,
  quantile,
  stddev,
  maxBy,
  approxDistinct,
} from 'leister';

type Request = { time: string; id: string; route: string; user: string | null; ms: number };

export default pipeline('route-latency', (p) => {
  p.source('requests', readJsonl<Request>(p.arg('input')))
    .eventTime((request) => request.time, { lag: p.arg('lag', '30s') })
    .groupBy((request) => request.route)
    .window(tumbling('5m'))
    .aggregate('latency', {
      requests: count(),
      users: approxDistinct((request) => request.user),
      p50: quantile((request) => request.ms, 0.5),
      p99: quantile((request) => request.ms, 0.99),
      spread: stddev((request) => request.ms),
      slowest: maxBy((request) => [request.ms, request.id]),
    })
    .map(({ key, start, value }) => ({
      route: key,
      from: new Date(start).toISOString(),
      ...value,
      slowest: value.slowest?.id,
    }))
    .sink('report', writeJsonl(p.arg('output')));
});
