// From a pipeline to a plan. It is pure, so every worker comes to the same plan.
import { preview, refuse } from '../base/errors.ts';
import { hashText } from '../base/key.ts';
import { isPromise } from '../base/promise.ts';
import { option } from '../base/spelling.ts';
import { checkSource } from '../connectors/define.ts';
import { picksField, type Node, type Plan } from '../contracts/plan.ts';
import { checkChoice, checkFunction, checkOptions, checkSyncFunction } from '../operators/checks.ts';
import { checkName, Graph, type Outlet, type Vertex } from './graph.ts';
import { checkLookupTables } from './lookups.ts';
import { RowStream } from './stream.ts';
import type { Pipeline, PipelineBuilder } from './types.ts';

// A registered symbol, because a user's module may load another copy of this package.
const BUILD = Symbol.for('leister.pipeline');

type Build = (p: PipelineBuilder) => unknown;

interface PlanOptions {
  readonly args?: Readonly<Record<string, string>> | undefined;
  /** A missing arg gives `<NAME>` instead of an error, and is listed in `missingArgs`. */
  readonly placeholderArgs?: boolean;
}

/**
 * Describes a pipeline. `build` runs once in each worker and must build the same thing each time; nothing is read
 * until the pipeline is run.
 */
export function pipeline(name: string, build: (p: PipelineBuilder) => void): Pipeline {
  checkName(name, 'pipeline');
  checkFunction(build, 'The second argument of pipeline');
  return Object.freeze({ name, [BUILD]: build }) as unknown as Pipeline;
}

export function isPipeline(value: unknown): value is Pipeline {
  return typeof value === 'object' && value !== null && BUILD in value;
}

export function planOf(
  pipeline: Pipeline,
  options: PlanOptions = {},
): Plan & { unusedArgs: string[]; missingArgs: string[] } {
  if (!isPipeline(pipeline))
    refuse('BAD_PLAN', `${preview(pipeline, 80)} is not a pipeline. Make one with pipeline(name, build).`);
  const { name } = pipeline;
  const graph = new Graph();
  const unusedArgs = new Set(Object.keys(options.args ?? {}));
  const missingArgs = new Set<string>();
  const built = (pipeline as unknown as { [BUILD]: Build })[BUILD](
    builderOf(graph, options, unusedArgs, missingArgs),
  );
  graph.finished = true;
  if (isPromise(built)) {
    built.then(undefined, () => {});
    refuse(
      'BAD_PLAN',
      `The function of the pipeline "${name}" is async. Do the waiting at the top of the module instead.`,
    );
  }
  if (graph.sources.length === 0)
    refuse('BAD_PLAN', `The pipeline "${name}" has no source. Add p.source(name, source).`);
  for (const message of graph.unfinished.values()) refuse('BAD_PLAN', message);
  const stages = unfold(graph);
  checkLookupTables(stages);
  return {
    name,
    ...stages,
    sinks: graph.sinks,
    metrics: graph.metrics,
    unusedArgs: [...unusedArgs],
    missingArgs: [...missingArgs],
  };
}

function builderOf(
  graph: Graph,
  { args = {}, placeholderArgs }: PlanOptions,
  unused: Set<string>,
  missing: Set<string>,
): PipelineBuilder {
  return {
    source(name, source, options = {}) {
      graph.claim(name, 'source');
      checkSource(source, `The source "${name}"`);
      checkOptions(options, ['bootstrap'], `The source "${name}"`);
      const bootstrap = checkChoice(options.bootstrap ?? false, [true, false], `The bootstrap of "${name}"`);
      const next: Outlet = [];
      graph.sources.push({ name, source, bootstrap, next });
      return new RowStream({ graph, outlet: next, timing: 'none' });
    },
    metric(name, read) {
      graph.checkOpen('metric');
      checkName(name, 'metric');
      checkSyncFunction(read, `The second argument of the metric "${name}"`);
      if (graph.metrics.some((other) => other.name === name))
        refuse('BAD_PLAN', `The metric "${name}" is given twice. Rename one.`);
      graph.metrics.push({ name, read });
    },
    arg(name, fallback) {
      checkName(name, 'arg');
      unused.delete(name);
      const value = (Object.hasOwn(args, name) ? args[name] : undefined) ?? fallback;
      if (value !== undefined) return value;
      if (placeholderArgs) {
        missing.add(name);
        return `<${name}>`;
      }
      const given = Object.keys(args).map((other) => JSON.stringify(other));
      refuse(
        'USAGE',
        `The pipeline needs the argument "${name}". Give it with ${option({ args: { [name]: '...' } })}` +
          (given.length > 0 ? ` (it was given ${given.join(', ')})` : ''),
      );
    },
  };
}

/** Stored. It leaves out what a formatter changes. */
const hashOfCode = (fn: unknown): number => hashText(String(fn).replace(/[\s();,'"]/g, ''));

function unfold(graph: Graph): Pick<Plan, 'sources' | 'steps'> {
  const ids = new Set<string>();
  const eventTimes: Vertex[] = [];

  function unique(path: string): string {
    let id = path;
    for (let n = 2; ids.has(id); n++) id = `${path}#${n}`;
    ids.add(id);
    return id;
  }

  /** `slots` has the `eventTime` vertices met so far under a source, and is missing under a step. */
  function nodesOf(outlet: Outlet, path: string, slots?: Vertex[]): Node[] {
    return outlet.flatMap((vertex): Node | Node[] => {
      if (vertex.kind === 'merge') return nodesOf(vertex.next, path, slots);
      if (vertex.kind === 'sink') return { ...vertex, id: unique(`${path} > sink(${vertex.name})`), code: 0 };
      if (vertex.kind === 'shuffle') {
        const { name, query, partOf = name } = graph.steps[vertex.step]!;
        const { label, fn, ...node } = vertex;
        const id = unique(`${path} > ${label ?? `${query ? 'stateQuery' : 'groupBy'}(${partOf})`}`);
        return { ...node, id, code: label === undefined ? hashOfCode(node.key) : fn ? hashOfCode(fn) : 0 };
      }
      const id = unique(`${path} > ${vertex.kind === 'filterValues' ? 'filter' : vertex.kind}`);
      const code = 'fn' in vertex ? hashOfCode(vertex.fn) : 0;
      if (vertex.kind !== 'eventTime') return { ...vertex, id, code, next: nodesOf(vertex.next, id, slots) };
      if (!slots) {
        refuse(
          'BAD_PLAN',
          `${id}: eventTime cannot follow groupBy or stateQuery, since lateness is judged in the order a ` +
            `partition is read. Move it up to the source; results keep their time from there on.`,
        );
      }
      if (slots.includes(vertex)) {
        refuse(
          'BAD_PLAN',
          `${id}: one source reaches this eventTime by two paths, so its rows have no single order. ` +
            `Put eventTime before the stream branches.`,
        );
      }
      const slot = slots.push(vertex) - 1;
      if (!eventTimes.includes(vertex)) eventTimes.push(vertex);
      const next = nodesOf(vertex.next, id, slots);
      return {
        ...vertex,
        id,
        code,
        slot,
        call: eventTimes.indexOf(vertex),
        picksField: picksField(vertex.fn),
        next,
        late: nodesOf(vertex.late, `${id} > late`, slots),
      };
    });
  }

  return {
    sources: graph.sources.map(({ next, ...source }) => {
      const nodes = nodesOf(next, source.name, []);
      if (nodes.length === 0) {
        refuse(
          'BAD_PLAN',
          `Nothing reads the source "${source.name}", so its rows would be used up. Use it or remove it.`,
        );
      }
      return { ...source, nodes };
    }),
    steps: graph.steps.map(({ query, next, ...step }) => {
      const { name } = step;
      const label = query ? unique(`stateQuery(${name})`) : name;
      return { ...step, label, nodes: nodesOf(next, label) };
    }),
  };
}
