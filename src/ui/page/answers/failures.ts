// What fails, and what was set aside.
import type { Component, Overview, Problem } from '../../shapes.ts';
import { ago, clipped, plural, short } from '../words.ts';
import { faultFindings } from './faults.ts';
import { answer, sentences, titleOf, type Answer, type Finding } from './finding.ts';
import { letterFindings } from './letters.ts';

const RECENT_MS = 300_000;

const lastError = ({ problems }: Overview): Problem | undefined =>
  problems.find(({ level }) => level === 'error');

/** The component that is at fault or that the last failed attempt is blamed on, while the run fails. */
export function failingPart(overview: Overview): Component | undefined {
  const last = overview.status === 'failing' ? (overview.faults[0] ?? lastError(overview)) : undefined;
  return overview.components.find(({ id }) => id === last?.component);
}

export function failureFindings(overview: Overview): Finding[] {
  const { kind, status, components, timeMs } = overview;
  // From outside, only a store that cannot be read fails, and that has a finding of its own.
  if (kind === 'store') return [];
  if (overview.faults.length > 0) return faultFindings(overview);
  const last = lastError(overview);
  const part = components.find(({ id }) => id === last?.component);
  const message = last && clipped(last.message.split('\n', 1)[0]!, 400);
  if (status === 'failing') {
    return [
      {
        id: 'failing',
        level: 'bad',
        headline: part && part.kind !== 'operators' ? `${titleOf(part)} fails` : `The ${kind} fails`,
        detail: sentences(message),
        advice: 'Mend the cause. It is tried again, and nothing committed is lost.',
        component: part?.id,
        panel: 'problems-card',
      },
    ];
  }
  if (!last || timeMs - last.timeMs >= RECENT_MS) return [];
  return [
    {
      id: 'error',
      level: 'warn',
      headline: `An error${last.component === null ? '' : ` in ${last.component}`}, ${ago(last.timeMs, timeMs)}`,
      detail: message!,
      panel: 'problems-card',
    },
  ];
}

/** `troubles` are the findings on sinks, calls and inputs, which need not have raised an error. */
export function whatWentWrong(overview: Overview, troubles: readonly Finding[]): Answer {
  const { kind, status, store, storeError, outcomes, timeMs } = overview;
  if (storeError !== null) return answer('bad', 'The store cannot be read', clipped(storeError, 160));
  const [fault] = faultFindings(overview);
  if (fault) return answer('bad', fault.headline, clipped(fault.detail, 160));
  const last = lastError(overview);
  if (last && (status === 'failing' || timeMs - last.timeMs < RECENT_MS)) {
    return answer(
      status === 'failing' ? 'bad' : 'warn',
      last.component === null ? 'An error' : `An error in ${last.component}`,
      `${ago(last.timeMs, timeMs).replace('just', 'Just')}:`,
      clipped(last.message, 130),
    );
  }
  const older = last && `The last error was ${ago(last.timeMs, timeMs)}.`;
  const [trouble] = [...troubles, ...letterFindings(overview)];
  if (trouble)
    return answer(
      trouble.level === 'bad' ? 'bad' : 'warn',
      trouble.headline,
      clipped(trouble.detail, 130),
      older,
    );
  if (outcomes?.failed) {
    const failed = plural(outcomes.failed, kind === 'topology' ? 'failed tuple' : 'failed attempt');
    return answer('plain', failed, `${short(outcomes.timedOut)} timed out.`, older);
  }
  if (kind !== 'topology' && (store?.deadLetters ?? null) === null)
    return answer('plain', 'Not known yet', 'Dead letters are still being counted.', older);
  if (older) return answer('ok', 'Nothing lately', older);
  if (kind === 'store')
    return answer('plain', 'Nothing that the state shows', 'Errors show only in the running process.');
  return answer('ok', 'Nothing', 'No errors, and nothing set aside.');
}
