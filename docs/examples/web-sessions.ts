// One row for each visit: a user's page views with less than half an hour between them.
//   leister run web-sessions.ts --arg input=views.jsonl --arg output=visits.jsonl --drain
import { pipeline, readJsonl, writeJsonl, session, count, countDistinct } from 'leister';

const GAP_MS = 30 * 60_000;

type View = { time: string; user: string; page: string };

export default pipeline('web-sessions', (p) => {
  p.source('views', readJsonl<View>(p.arg('input')))
    .eventTime((view) => view.time, { lag: p.arg('lag', '1m') })
    .groupBy((view) => view.user)
    .window(session(GAP_MS))
    .aggregate('sessions', { views: count(), pages: countDistinct((view) => view.page) })
    .map(({ key, start, end, value }) => ({
      user: key,
      start: new Date(start).toISOString(),
      // A session ends one gap after its last row.
      seconds: (end - GAP_MS - start) / 1000,
      ...value,
    }))
    .sink('visits', writeJsonl(p.arg('output')));
});
