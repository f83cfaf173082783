import { count, pipeline, readLines, writeJsonl } from 'leister';

export default pipeline('words', (p) => {
  const words = p.source('text', readLines(p.arg('input'))).flatMap((line) => line.split(' '));
  words.groupBy((word) => word).persistentAggregate('counts', count());
  if (p.arg('output', '')) words.sink('out', writeJsonl(p.arg('output')));
});
