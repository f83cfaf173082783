// Finds the likely cause of a failure, by running it again with the user's functions under watch.
import { isLeisterError, preview } from '../base/errors.ts';
import { isNativePromise } from '../base/realm.ts';
import type { Input, Keyed, Timer } from '../contracts/operator.ts';
import { allNodes, takesTable, type Maybe, type Node, type Plan, type Step } from '../contracts/plan.ts';
import { canonical } from './canonical.ts';
import { runTrial, type Schedule, type Subject } from './trial.ts';
import { STUMBLES } from './upgrade/carry-over.ts';
import type { Failure } from './verdict.ts';
import { overlay, watchOperators } from './watch.ts';

const OUR_FAULT =
  'A fault in Leister itself, whatever the pipeline does. Please report it, with the text of this failure.';

export async function likelyCause(subject: Subject, failure: Failure): Promise<string> {
  const { against, schedule, reference, trial } = failure;
  const code = isLeisterError(trial.error) ? trial.error.code : undefined;
  if (code === 'PROMISE_BROKEN' || code === 'INTERNAL' || code === 'STUCK') return OUR_FAULT;
  if (code === 'TEST_HUNG')
    return 'An async function of the pipeline waits for something that the test lacks.';

  if (subject.former && against === 'error' && schedule === reference) {
    if (trial.outcomes.length === 0) return 'The former program stops on this input, before the upgrade.';
    if ((await runTrial(subject, { ...schedule, actions: [] })).result) return STUMBLES;
  }

  const detective = new Detective();
  const watched = { ...subject, plan: () => detective.watch(subject.plan()) };
  for (const run of [reference, schedule, reference]) await runTrial(watched, run);
  if (detective.finding) return detective.finding;

  if (against === 'changes') {
    return (
      'A peek that throws, so that a change is set aside, or a function that alters a change in place, there or on ' +
      'another branch. If there is no such function, please report this as a fault in Leister.'
    );
  }
  if (against === 'itself') {
    return (
      'State kept outside the store, most likely in a variable at the top of a module, such as a Set of rows seen: ' +
      'it remembers one run in the next. A real crash would empty it, a replayed batch would find its own rows ' +
      'there, and each worker has its own. Use dedupe, persistentAggregate or a statefulBolt instead.'
    );
  }

  const { states, sinks } = failure.exempt;
  for (const [name, dependence] of [...states, ...sinks]) {
    if (schedule === reference || !failure.lines.some((line) => line.includes(`"${name}"`))) continue;
    return `"${name}" depends on ${dependence}, which a model cannot foretell. Check it with an invariant.`;
  }
  if (schedule === reference) {
    const input = schedule.actions?.length ? 'this input, with the actions above' : 'this input';
    return against === 'error'
      ? `No fault is needed: the pipeline stops on ${input}. Handle such rows, or set them aside with onError: 'dead-letter'.`
      : `No fault is needed: the pipeline and the ${against} disagree about ${input}.`;
  }
  const ofTables = subject.plan().steps.flatMap(({ nodes }) => allNodes(nodes).filter(takesTable));
  if (code === 'USER_CODE' && ofTables.some(({ id }) => failure.lines[0]!.includes(id))) {
    return (
      "A table's function that throws on a value which later rows replace. It is called with a key's value at each " +
      'commit, so it must take every value that the key passes through.'
    );
  }
  const combining = subject.plan().steps.filter(({ operator }) => /combiner/.test(canonical(operator.shape)));
  const named = combining.filter(({ name }) =>
    failure.lines.some((line) => line.startsWith(`state "${name}"`)),
  );
  const names = new Set((named.length > 0 ? named : combining).map(({ name }) => `"${name}"`));
  if (
    names.size > 0 &&
    (named.length > 0 ? named : combining).every(({ operator }) => operator.takesChanges)
  ) {
    return (
      `A combiner whose subtract does not undo its combine, in ${[...names].join(' or ')}. Values are added and taken ` +
      `back in any order, so both must be exact, and combine associative and commutative. For floats, use sum().`
    );
  }
  if (names.size > 0) {
    return (
      `A combiner that is not associative, in ${[...names].join(' or ')}. Rows are combined in any grouping and ` +
      `order, so combine must be associative and commutative, and zero must change nothing. Adding floats is not ` +
      `associative: use sum(). For a result that depends on order, use a reducer.`
    );
  }
  return against === 'invariant'
    ? 'The invariant holds for one batch on one worker, but asks for something that depends on batch cuts or order.'
    : 'No function was seen to answer one question in two ways. Look for state kept outside the store, such as a variable at the top of a module; if there is none, please report this as a fault in Leister.';
}

/** Reading the clock may change a result too slowly for a test to see, as with today's date. */
export async function warningsOf(subject: Subject, schedule: Schedule): Promise<string[]> {
  const detective = new Detective();
  await runTrial({ ...subject, plan: () => detective.watch(subject.plan()) }, schedule);
  return [...detective.consulted].map(
    ([where, what]) =>
      `${where} calls ${what}. If a result depends on that, a replay after a crash can change it.`,
  );
}

/** Remembers what each function answered, and so notices one that answers the same question in two ways. */
class Detective {
  #impure: { where: string; text: string } | undefined;
  readonly #answers = new Map<string, { text: string; shown: string }>();
  readonly consulted = new Map<string, string>();

  get finding(): string | undefined {
    const [suspect] = this.consulted.keys();
    const where = this.#impure?.where ?? suspect;
    if (where === undefined) return undefined;
    const consulted = this.consulted.get(where);
    const evidence = this.#impure ? ` ${this.#impure.text}` : '';
    if (consulted) {
      return (
        `A clock or random number: ${where} calls ${consulted}.${evidence} A replay must give the same result, ` +
        `so derive the value from the row, or take the time from processingTime().`
      );
    }
    return (
      `State kept outside the store, such as a variable in a closure, in ${where}.${evidence} A variable is lost ` +
      `in a crash, counts replayed rows twice, and differs between workers: keep it in persistentAggregate or a ` +
      `statefulBolt's state. (A random id, or the answer of another service, looks the same.)`
    );
  }

  watch(plan: Plan): Plan {
    const nodes = (list: readonly Node[]): Node[] => list.map((node) => this.#node(node, nodes));
    const watched = {
      ...plan,
      sources: plan.sources.map((source) => ({ ...source, nodes: nodes(source.nodes) })),
      steps: plan.steps.map((step) => ({ ...this.#lifts(step), nodes: nodes(step.nodes) })),
    };
    return watchOperators(watched, (index, { name, operator }, keyed, call, argument) => {
      const { value, time, port, order, id, phase, clock } = argument as Partial<Input & Timer>;
      const asked = [
        index,
        keyed.key,
        keyed.watermark,
        keyed.nowMs,
        keyed.resumeAt,
        canonical([value, time, port, order, id, phase, clock]),
      ];
      const did: unknown[] = [];
      const read = <T>(answer: T): T => (asked.push(canonical(answer)), answer);
      const parts: Partial<Keyed> = {
        get: (subkey) => read(keyed.get(subkey)),
        getText: (subkey) => read(keyed.getText(subkey)),
        open(subkey, make) {
          const opened = keyed.open(subkey, make);
          read(opened?.text());
          return opened;
        },
        range: (from, to, limit) => read(keyed.range(from, to, limit)),
        set: (subkey, state) => (did.push({ state }), keyed.set(subkey, state)),
        emit: (row, at) => (did.push({ emit: row }), keyed.emit(row, at)),
      };
      const shown = `${preview(value ?? time, 60)} and the same state`;
      // Calendar windows read the clock through their date library, to no effect.
      if (operator.fanOut !== undefined || operator.shape.kind === 'window') call(parts);
      else this.#spying(`"${name}"`, () => call(parts));
      this.#note(`"${name}"`, asked.join(), shown, did);
    });
  }

  #lifts(step: Step): Step {
    const { operator, name } = step;
    const { fold } = operator;
    if (!fold) return step;
    const lift = (row: unknown, time: number, key: unknown): unknown =>
      this.#function(`the aggregator of "${name}"`, () => fold.lift(row, time, key), `${time}`)(row);
    return { ...step, operator: overlay(operator, { fold: overlay(fold, { lift }) }) };
  }

  #node(node: Node, nodes: (list: readonly Node[]) => Node[]): Node {
    const where = `"${node.id}"`;
    if (node.kind === 'sink') return node;
    if (node.kind === 'shuffle' && node.take) return { ...node, take: this.#take(where, node.take) };
    if (node.kind === 'shuffle') return { ...node, key: this.#function(where, node.key) };
    const next = nodes(node.next);
    // What a peek returns goes nowhere, and logging the time is what it is for.
    if (node.kind === 'processingTime' || node.kind === 'peek') return { ...node, next };
    if ('take' in node) return { ...node, take: this.#take(where, node.take), next };
    const fn = this.#function(where, node.fn);
    return node.kind === 'eventTime' ? { ...node, fn, next, late: nodes(node.late) } : { ...node, fn, next };
  }

  #take(where: string, take: (value: unknown, key: unknown) => Maybe): typeof take {
    return (value, key) => this.#function(where, () => take(value, key), canonical(key))(value) as Maybe;
  }

  #function(where: string, fn: (row: unknown) => unknown, context = ''): (row: unknown) => unknown {
    return (row) => {
      const [question, shown] = [context + canonical(row), preview(row, 60)];
      const answer = this.#spying(where, () => fn(row));
      const note = (settled: unknown): unknown => (this.#note(where, question, shown, settled), settled);
      return isNativePromise(answer) ? answer.then(note) : note(answer);
    };
  }

  #note(where: string, question: string, shownQuestion: string, answer: unknown): void {
    const now = { text: canonical(answer), shown: preview(answer, 80) };
    const before = this.#answers.get(where + question) ?? now;
    this.#answers.set(where + question, before);
    if (before.text === now.text) return;
    this.#impure ??= { where, text: `For ${shownQuestion} it gave ${before.shown}, and later ${now.shown}.` };
  }

  /** The globals are replaced only for the length of one synchronous call, and still give their real answers. */
  #spying<T>(where: string, call: () => T): T {
    const { random } = Math;
    const RealDate = Date;
    const consult = (what: string): void => void this.consulted.set(where, what);
    Math.random = () => (consult('Math.random()'), random());
    globalThis.Date = new Proxy(RealDate, {
      construct(target, args) {
        if (args.length === 0) consult('new Date()');
        return Reflect.construct(target, args) as object;
      },
      get: (target, name) =>
        name === 'now' ? () => (consult('Date.now()'), target.now()) : (Reflect.get(target, name) as unknown),
    });
    try {
      return call();
    } finally {
      Math.random = random;
      globalThis.Date = RealDate;
    }
  }
}
