// The ten best scores of each game. When a score is withdrawn, the eleventh moves up.
//   leister run top-ten.ts --arg input=scores.jsonl
//   leister query top-ten --state state/top-ten.db
import { pipeline, readJsonl, topK } from 'leister';

type Score = { game: string; player: string; points: number | null };

export default pipeline('top-ten', (p) => {
  p.source('log', readJsonl<Score>(p.arg('input')))
    .groupBy((row) => [row.game, row.player] as const)
    .table('scores', { value: (row) => row.points })
    .mapValues((points, [, player]) => ({ player, points }))
    .groupBy((_, [game]) => game)
    .aggregate(
      'top-ten',
      topK(10, (score) => score.points),
    );
});
