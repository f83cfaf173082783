// Asks for the figures each second while the page is in view, and shows them.
import type { Overview, Point } from '../shapes.ts';
import { ofTopology } from './answers.ts';
import { showCharts } from './charts.ts';
import { ApiError, get, hasToken, setToken } from './client.ts';
import { showLetters } from './dead-letters.ts';
import { byId, show, type Tone } from './dom.ts';
import { showGraph } from './graph.ts';
import {
  showAnswers,
  showCommits,
  showComponents,
  showCounts,
  showHeader,
  showPartitions,
  showProblems,
} from './panels.ts';
import { showStates } from './state-browser.ts';

const POLL_MS = 1000;
const ANSWER_MS = 10_000;
const HISTORY_MS = 900_000;

const main = document.querySelector('main')!;
let overview: Overview | undefined;
let history: Point[] = [];

function setStatus(text: string, tone: Tone, banner?: string): void {
  show(byId('status'), text);
  byId('status').className = `pill ${tone}`;
  show(byId('banner'), banner);
  byId('banner').hidden = banner === undefined;
  document.title = [tone === 'bad' && `(${text})`, overview && `${overview.name} ·`, 'Leister']
    .filter(Boolean)
    .join(' ');
}

function draw(): void {
  if (!overview) return;
  const { kind, store } = overview;
  const hasStates = (store?.states.length ?? 0) > 0;
  const present = {
    'graph-card': kind !== 'store',
    charts: kind !== 'store' || history.some(({ rowsPerSecond }) => rowsPerSecond > 0),
    progress: store !== null && !ofTopology(overview),
    contents: store !== null,
    'state-card': hasStates,
    'letters-card': !ofTopology(overview),
    'components-card': kind !== 'store',
    'problems-card': kind !== 'store',
  };
  for (const [id, shown] of Object.entries(present)) byId(id).hidden = !shown;
  showHeader(overview);
  showAnswers(overview, history);
  showCounts(overview);
  if (present.charts) showCharts(byId('charts'), overview, history);
  if (store && present.progress) {
    showPartitions(store, overview.timeMs);
    showCommits(store, overview.timeMs);
  }
  if (kind === 'store') return;
  showGraph(byId('graph'), overview);
  showComponents(overview);
  showProblems(overview);
}

async function update(): Promise<void> {
  const latest = await get<Overview>('overview', {}, ANSWER_MS);
  if (latest.startedMs !== overview?.startedMs) history = [];
  const { points } = await get<{ points: Point[] }>('history', { after: history.at(-1)?.timeMs }, ANSWER_MS);
  history = [...history, ...points].filter(({ timeMs }) => timeMs > latest.timeMs - HISTORY_MS);
  overview = latest;

  const { kind, status, store } = latest;
  byId('sign-in').hidden = true;
  main.hidden = false;
  main.classList.remove('stale');
  if (status === 'failing') setStatus('failing', 'bad');
  else if (status === 'standby') setStatus('standby', 'plain');
  else setStatus(kind === 'store' ? 'watching' : 'running', kind === 'store' ? 'plain' : 'ok');
  draw();
  if (store && store.states.length > 0) showStates(store.states);
  if (store && !ofTopology(latest)) showLetters(store.deadLetters);
}

function onFailure(error: unknown): void {
  const status = error instanceof ApiError ? error.status : undefined;
  main.classList.add('stale');
  byId('sign-in').hidden = status !== 401;
  if (status === 401) {
    main.hidden = true;
    setStatus('locked', 'plain', hasToken() ? 'That is not the token.' : undefined);
  } else if (status === 503) {
    setStatus('starting', 'plain');
  } else {
    console.error(error);
    const silence =
      'Leister does not answer: the run has ended, or its main thread is busy. These figures are the last that came.';
    setStatus('disconnected', 'bad', error instanceof ApiError ? error.message : silence);
  }
}

byId('sign-in').onsubmit = (event) => {
  event.preventDefault();
  setToken(byId<HTMLInputElement>('token').value);
};
addEventListener('resize', draw);
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', draw);

for (;;) {
  if (!document.hidden) await update().catch(onFailure);
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
