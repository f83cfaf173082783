// The three most viewed pages of each hour. One window counts each page, and a second ranks those counts.
//   leister run top-pages.ts --arg input=views.jsonl --arg output=top.jsonl --drain
import { pipeline, readJsonl, writeJsonl, tumbling, count, topK } from 'leister';

type View = { time: string; page: string };

export default pipeline('top-pages', (p) => {
  p.source('views', readJsonl<View>(p.arg('input')))
    .eventTime((view) => view.time, { lag: p.arg('lag', '1m') })
    .groupBy((view) => view.page)
    .window(tumbling('1h'))
    .aggregate('page-views', count())
    // A window's result has the time of its last millisecond, so it falls in the same hour again.
    .map(({ key, value }) => ({ page: key, views: value }))
    .window(tumbling('1h'))
    .aggregate(
      'ranking',
      topK(3, (row) => row.views),
    )
    .map(({ start, value }) => ({ hour: new Date(start).toISOString(), top: value }))
    .sink('report', writeJsonl(p.arg('output')));
});
