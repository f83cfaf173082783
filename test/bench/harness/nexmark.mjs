import { QUERIES } from './workloads.mjs';

/** The medians of each Nexmark query, for its table and its targets. A figure that is absent is NaN. */
export const queryFigures = (scale, { figure, all }) =>
  QUERIES.map((query) => {
    const [ours, flink] = ['leister-2', 'flink'].map((program) => {
      const which = { workload: query, program, scale };
      return {
        times: all('jobS', which),
        jobS: figure('jobS', which),
        peakMiB: figure('peakMiB', which),
        stateOverInput: figure('stateBytes', which) / figure('inputBytes', which),
      };
    });
    return { query, ours, flink, speed: flink.jobS / ours.jobS };
  });
