import { PROGRAMS } from './programs.mjs';
import { BASIC } from './workloads.mjs';

/** The steps of a run. The first round holds one of everything, so that a run cut short covers as much as it can. */
export function plan(programs, options) {
  const { scale, smallScale, bytewaxScale, stormScale, workloads, checks, repeats } = options;
  const isBytewax = (name) => name.startsWith('bytewax');
  const isStorm = (name) => name.startsWith('storm');
  function scalesOf(name, workload) {
    if (!(name === 'other-2' ? options.againstOn : PROGRAMS[name].runs).includes(workload)) return [];
    if (isStorm(name)) return [stormScale];
    if (isBytewax(name)) return [bytewaxScale];
    if (!name.startsWith('leister') || !BASIC.includes(workload)) return [scale];
    return [
      scale,
      workload === 'words' && programs.some(isStorm) && stormScale,
      programs.some(isBytewax) && bytewaxScale,
      checks.includes('tenfold') && smallScale,
    ];
  }
  const turns = (workload, at) =>
    programs
      .filter((name) => scalesOf(name, workload).includes(at))
      .map((program) => ({ workload, program, scale: at }));
  const groups = [...new Set([scale, stormScale, bytewaxScale, smallScale])].flatMap((at) =>
    workloads.map((workload) => turns(workload, at)),
  );
  // Every other round runs backwards, so that a machine whose speed drifts favours nobody.
  const [first, ...later] = Array.from({ length: repeats }, (_, round) =>
    groups.flatMap((group) => (round % 2 ? group.toReversed() : group)),
  );
  const scripts = checks.filter((check) => check !== 'tenfold').map((check) => ({ check, scale }));
  return [...first, ...scripts, ...later.flat()];
}
