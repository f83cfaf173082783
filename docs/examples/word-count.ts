// leister run docs/examples/word-count.ts --arg input=book.txt
// leister query counts --top 10
import { pipeline, readLines, count } from 'leister';

export default pipeline('word-count', (p) => {
  p.source('text', readLines(p.arg('input')))
    .flatMap((line) => line.toLowerCase().match(/\p{L}+/gu) ?? [])
    .groupBy((word) => word)
    .persistentAggregate('counts', count());
});
