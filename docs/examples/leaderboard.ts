// Each team's score by the hour, at once and corrected as phones come back online, with each hour's best three.
//   leister run leaderboard.ts --arg input=scores.jsonl --arg output=podiums.jsonl --follow
//   leister query teams --state state/leaderboard.db
import { pipeline, readJsonl, sum, topK, tumbling, writeJsonl } from 'leister';

type Score = { time: string; player: string; team: string; points: number };

export default pipeline('leaderboard', (p) => {
  // A score may come two hours late. Until then its hour shows with `final: false`.
  const scores = p
    .source('scores', readJsonl<Score>(p.arg('input')))
    .eventTime((score) => score.time, { lag: '2h' });
  const points = sum((score: Score) => score.points);

  scores.groupBy((score) => score.player).persistentAggregate('players', points);

  scores
    .groupBy((score) => score.team)
    .window(tumbling('1h'))
    .table('teams', points, { keep: '30d' })
    .mapValues(({ value, final }, [team]) => ({ team, points: value, final }))
    .groupBy((_, [, start]) => start)
    .aggregate(
      'podiums',
      topK(3, (team) => team.points),
    )
    .changes()
    .sink('output', writeJsonl(p.arg('output')));
});
