import { pipeline, readCsv, writeJsonl } from 'leister';

// Each side is the same file, read by a source of its own, with its own time and key.
export default pipeline('as-of', (p) => {
  const { left, right, within, lag } = JSON.parse(p.arg('join'));
  const sideOf = (name, { time, key, only, shown }) =>
    p
      .source(
        name,
        readCsv(p.arg('input'), {
          columns: { [time]: 'time', [key]: 'string?', [only[0]]: 'string?', [shown]: 'string' },
        }),
      )
      .filter((row) => row[only[0]] === only[1] && row[key] !== null)
      .eventTime((row) => row[time], { lag })
      .groupBy((row) => row[key]);

  sideOf('left', left)
    .joinAsOf('pairs', sideOf('right', right), { within })
    .map((pair) => ({
      key: pair.key,
      ms: pair.left[left.time],
      own: pair.left[left.shown],
      otherMs: pair.right?.[right.time] ?? null,
      other: pair.right?.[right.shown] ?? null,
    }))
    .sink('report', writeJsonl('out'));
});
