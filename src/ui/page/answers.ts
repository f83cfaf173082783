// Every judgement of the page, as one pure function of what it knows. Each concern has a file in answers/.
import type { Undelivered } from '../shapes.ts';
import { countsOf, type Count } from './answers/counts.ts';
import { failureFindings, whatWentWrong } from './answers/failures.ts';
import { recoveryFindings } from './answers/faults.ts';
import { answer, ofTopology, type Answer, type Finding, type Sight, type Tone } from './answers/finding.ts';
import { flowOf, type Flow } from './answers/flow.ts';
import { isStale, staleFindings, storeFindings, storeStaleFor } from './answers/freshness.ts';
import { letterFindings } from './answers/letters.ts';
import { keepingUp, paceFindings, whereSlow } from './answers/pace.ts';
import { rebuildFindings, rebuiltShare, runFindings } from './answers/run.ts';
import { backlogsOf, hungFindings, sinkFindings } from './answers/sinks.ts';
import { holdFindings, isHeld } from './answers/steps.ts';
import { heldStates, inputFindings, timeFindings, whyOpen } from './answers/time.ts';
import { ago, plural, wholeSeconds } from './words.ts';

export interface Question extends Answer {
  readonly question: string;
  readonly panel: string;
}

export interface Answers {
  /** In a word, for the header and the tab. */
  readonly status: { readonly text: string; readonly tone: Tone };
  /** Whether anything is wrong. It is `ok` only if fresh figures show that nothing is. */
  readonly verdict: Answer;
  /** Worst first. */
  readonly findings: readonly Finding[];
  readonly questions: readonly Question[];
  /** The mark for the run's figures, and for those from the store, while they are stale. */
  readonly stale: { readonly run: string | null; readonly store: string | null };
  /** Whether each panel applies, by its id. */
  readonly panels: Readonly<Record<string, boolean>>;
  readonly flow: Flow;
  readonly counts: readonly Count[];
  readonly backlogs: readonly Undelivered[];
  /** The states whose holders are marked among the partitions. */
  readonly held: readonly string[];
  /** How far a rebuild has come. */
  readonly rebuilt: number | null;
}

const LEVELS: readonly Finding['level'][] = ['bad', 'warn', 'plain', 'note'];

const isFault = (level: string): level is 'bad' | 'warn' => level === 'bad' || level === 'warn';

export function answersOf(sight: Sight): Answers {
  const { overview } = sight;
  const { store } = overview;
  const questions = questionsOf(sight);
  const findings = findingsOf(sight, questions);
  const verdict = verdictOf(sight, findings);
  const backlogs = backlogsOf(overview);
  const mark = (ageMs: number | undefined): string | null =>
    ageMs === undefined ? null : `stale: ${wholeSeconds(ageMs)} old`;
  const stale = { run: mark(isStale(sight) ? sight.ageMs : undefined), store: mark(storeStaleFor(sight)) };
  return {
    status: { text: statusOf(sight), tone: verdict.tone },
    verdict,
    findings,
    // Good news on one count would read as an all-clear.
    questions: questions.map((one) =>
      one.tone === 'ok' && isFault(verdict.tone) ? { ...one, tone: 'plain' } : one,
    ),
    stale,
    panels: panelsOf(sight, backlogs),
    flow: flowOf(overview, findings, !isStale(sight)),
    counts: countsOf(overview),
    backlogs,
    held: store ? heldStates(store).map(({ name }) => name) : [],
    rebuilt: store?.rebuild ? rebuiltShare(store.rebuild) : null,
  };
}

/** Within a level, causes come before their effects. A new concern is one more line here. */
function findingsOf(sight: Sight, questions: readonly Question[]): Finding[] {
  const { overview } = sight;
  const sinks = sinkFindings(overview);
  const time = timeFindings(overview);
  const isTold = ({ component }: Finding): boolean =>
    sinks.some((sink) => sink.level === 'bad' && sink.component === component);
  const present = [
    ...storeFindings(sight),
    ...runFindings(overview),
    ...holdFindings(overview),
    ...hungFindings(overview),
    ...failureFindings(overview).filter((finding) => !isTold(finding)),
    ...sinks,
    ...rebuildFindings(overview),
    ...inputFindings(overview, time),
    ...time,
    ...paceFindings(sight),
    ...letterFindings(overview),
    ...recoveryFindings(overview),
  ].sort((a, b) => LEVELS.indexOf(a.level) - LEVELS.indexOf(b.level));
  // The top is never calmer than the four answers below it.
  if (!present.some(({ level }) => isFault(level))) {
    const others = questions.flatMap(({ question: id, tone: level, headline, detail, panel }) =>
      isFault(level) ? { id, level, headline, detail, panel } : [],
    );
    present.unshift(...others);
  }
  // All the rest was found in the stale figures.
  return [...staleFindings(sight), ...present];
}

function verdictOf(sight: Sight, findings: readonly Finding[]): Answer {
  const count = (...levels: Finding['level'][]): number =>
    findings.filter(({ level }) => levels.includes(level)).length;
  if (isStale(sight))
    return answer(
      findings[0]!.level === 'bad' ? 'bad' : 'plain',
      `Not known for ${wholeSeconds(sight.ageMs)}`,
      findings.length > 1 && 'The points after the first were true when figures last came.',
    );
  const faults = count('bad', 'warn');
  const more = faults > 1 && `${plural(faults, 'problem')}, worst first.`;
  if (count('bad') > 0) return answer('bad', 'Something is wrong', more);
  if (faults > 0) return answer('warn', 'Something needs a look', more);
  if (count('plain') > 0) return answer('plain', 'No fault is seen from here');
  const { store, timeMs } = sight.overview;
  const last = store?.committedMs ?? null;
  return answer('ok', 'Nothing is wrong', last !== null && `The last commit was ${ago(last, timeMs)}.`);
}

function statusOf(sight: Sight): string {
  const { kind, status, store } = sight.overview;
  if (sight.contact === 'gone') return 'disconnected';
  if (isStale(sight)) return 'stale';
  if (status !== 'ok') return status;
  if (isHeld(sight.overview)) return 'held';
  if (kind === 'store') return 'watching';
  return store?.rebuild ? 'rebuilding' : 'running';
}

function questionsOf(sight: Sight): Question[] {
  const { overview, history } = sight;
  const time = timeFindings(overview);
  const troubles = [
    ...hungFindings(overview),
    ...sinkFindings(overview),
    ...inputFindings(overview, time).filter(({ level }) => isFault(level)),
    ...time,
  ];
  const hasErrors = overview.problems.some(({ level }) => level === 'error');
  const wrongAt = hasErrors ? 'problems-card' : (troubles[0]?.panel ?? 'letters-card');
  const runAgeMs = isStale(sight) ? sight.ageMs : undefined;
  const ask = (question: string, panel: string, given: Answer, staleMs = runAgeMs): Question => {
    const { headline, detail } = given;
    if (staleMs !== undefined) {
      const then = `${wholeSeconds(staleMs)} ago: ${headline}.`;
      return { question, panel, ...answer('plain', 'Not known now', then, detail) };
    }
    return { question, panel, ...given };
  };
  return [
    ask('Is it keeping up?', 'charts', keepingUp(overview, history)),
    ask('Where is it slow?', 'components-card', whereSlow(overview)),
    ask('Why has my window not closed?', 'partitions-card', whyOpen(overview), storeStaleFor(sight)),
    ask('What went wrong?', wrongAt, whatWentWrong(overview, troubles)),
  ];
}

function panelsOf({ overview, history }: Sight, backlogs: readonly Undelivered[]): Answers['panels'] {
  const { kind, store } = overview;
  const isInside = kind !== 'store';
  const hasStates = (store?.states.length ?? 0) > 0;
  return {
    'backlogs-card': backlogs.length + (store?.hungCalls.length ?? 0) > 0,
    'graph-card': isInside,
    charts: isInside || history.some(({ rowsPerSecond }) => rowsPerSecond > 0),
    progress: store !== null && !ofTopology(overview),
    'states-card': hasStates && !ofTopology(overview),
    contents: store !== null,
    'state-card': hasStates,
    'letters-card': !ofTopology(overview),
    'components-card': isInside,
    'steps-card': kind === 'pipeline',
    'problems-card': isInside,
  };
}
