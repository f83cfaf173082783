import { count, pipeline, readLines } from 'leister';

export default pipeline('words', (p) => {
  p.source('text', readLines(p.arg('input')))
    .flatMap((line) => line.split(' '))
    .groupBy((word) => word)
    .persistentAggregate('totals', count());
});
