// Asks for the figures each second while the page is in view, and shows them with their age.
import type { Overview, Point } from '../shapes.ts';
import { answersOf, type Answers } from './answers.ts';
import type { Sight } from './answers/finding.ts';
import { showCharts } from './charts.ts';
import { ApiError, get, hasToken, NoAnswer, setToken } from './client.ts';
import { showLetters } from './dead-letters.ts';
import { byId, show, type Tone } from './dom.ts';
import { showGlance } from './glance.ts';
import { showGraph } from './graph.ts';
import {
  showBacklogs,
  showCommits,
  showComponents,
  showCounts,
  showHeader,
  showPartitions,
  showProblems,
  showStateList,
} from './panels.ts';
import { showStates } from './state-browser.ts';

const POLL_MS = 1000;
/** The server itself waits up to two seconds for its store. */
const SILENT_MS = 3000;
const ANSWER_MS = 10_000;
const HISTORY_MS = 900_000;

const main = document.querySelector('main')!;
/** Its times are by `Date.now()`, since the steady clock may stand still while the computer sleeps. */
let latest: { readonly overview: Overview; readonly cameMs: number } | undefined;
let history: Point[] = [];
let contact: Sight['contact'] = 'fine';

function setStatus(text: string, tone: Tone, banner?: string): void {
  show(byId('status'), text);
  byId('status').className = `pill ${tone}`;
  show(byId('banner'), banner);
  byId('banner').hidden = banner === undefined;
  const mark = (tone === 'bad' || tone === 'warn') && `(! ${text})`;
  document.title = [mark, latest && `${latest.overview.name} ·`, 'Leister'].filter(Boolean).join(' ');
}

/** A page that fails to draw must not go on showing its last answers. */
function draw(): Answers | undefined {
  try {
    return latest && !main.hidden ? drawAll(latest.overview, latest.cameMs) : undefined;
  } catch (error) {
    console.error(error);
    main.hidden = true;
    setStatus('broken', 'bad', 'This page cannot show the figures. Reload it.');
    return undefined;
  }
}

function drawAll(overview: Overview, cameMs: number): Answers {
  const ageMs = overview.ageMs + Math.max(0, Date.now() - cameMs);
  const answers = answersOf({ overview, history, ageMs, contact });
  const { status, panels, stale, flow } = answers;
  const { store, timeMs } = overview;
  setStatus(status.text, status.tone);
  for (const [id, shown] of Object.entries(panels)) byId(id).hidden = !shown;
  for (const panel of main.querySelectorAll<HTMLElement>('[data-from]')) {
    const mark = stale[panel.dataset['from'] as keyof typeof stale];
    if (mark === null) delete panel.dataset['stale'];
    else panel.dataset['stale'] = mark;
  }
  showHeader(overview);
  showGlance(answers);
  showCounts(answers.counts);
  if (panels['charts']) showCharts(byId('charts'), overview, history);
  if (panels['graph-card']) showGraph(byId('graph'), flow);
  showComponents(overview, flow);
  showProblems(overview);
  if (store) {
    showBacklogs(answers.backlogs, store.hungCalls);
    showPartitions(store, answers.held, timeMs);
    showCommits(store, timeMs);
    showStateList(store);
  }
  return answers;
}

async function update(): Promise<void> {
  const overview = await get<Overview>('overview', {}, ANSWER_MS);
  if (overview.startedMs !== latest?.overview.startedMs) history = [];
  latest = { overview, cameMs: Date.now() };
  contact = 'fine';
  const { points } = await get<{ points: Point[] }>('history', { after: history.at(-1)?.timeMs }, ANSWER_MS);
  history = [...history, ...points].filter(({ timeMs }) => timeMs > overview.timeMs - HISTORY_MS);

  byId('sign-in').hidden = true;
  main.hidden = false;
  const panels = draw()?.panels ?? {};
  const { store } = overview;
  if (store && panels['state-card']) showStates(store.states);
  if (store && panels['letters-card']) showLetters(store.deadLetters);
}

function onFailure(error: Error): void {
  const status = error instanceof ApiError ? error.status : undefined;
  byId('sign-in').hidden = status !== 401;
  if (status === 401) {
    main.hidden = true;
    return setStatus('locked', 'plain', hasToken() ? 'That is not the token.' : undefined);
  }
  if (error instanceof NoAnswer) contact = error.timedOut ? 'silent' : 'gone';
  else contact = { refusal: error.message };
  if (!main.hidden) draw();
  else if (status === 503) setStatus('starting', 'plain');
  else setStatus('disconnected', 'bad', error.message);
}

byId('sign-in').onsubmit = (event) => {
  event.preventDefault();
  setToken(byId<HTMLInputElement>('token').value);
};
addEventListener('resize', draw);
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', draw);
document.addEventListener('visibilitychange', () => document.hidden || draw());
// The figures age also while a request hangs.
setInterval(() => {
  if (!document.hidden && latest && Date.now() - latest.cameMs > 2 * POLL_MS) draw();
}, POLL_MS / 2);

for (;;) {
  if (!document.hidden) {
    const timer = setTimeout(() => contact === 'fine' && (contact = 'silent'), SILENT_MS);
    await update().catch(onFailure);
    clearTimeout(timer);
  }
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
