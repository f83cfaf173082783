// The components as the graph and their table show them: a table's inner states are folded under its name.
import type { Component, Edge, Overview } from '../../shapes.ts';
import { lagText, wholeSeconds } from '../words.ts';
import { isDormant, type Finding, type Tone } from './finding.ts';
import { BUSY, isBehind } from './pace.ts';

export interface Part extends Component {
  /** What it is: its kind, or `table`. */
  readonly role: string;
  readonly tone: Tone;
  readonly busyTone: Tone;
  /** What is left to read, or else its detail. */
  readonly about: string;
}

export interface Flow {
  readonly parts: readonly Part[];
  readonly edges: readonly Edge[];
}

export const isTable = ({ kind }: { readonly kind: string }): boolean => /\btable\b/.test(kind);

export function flowOf(overview: Overview, findings: readonly Finding[], isFresh: boolean): Flow {
  const { components, store, status } = overview;
  const states = store?.states ?? [];
  const owners = new Map(
    states.flatMap(({ name, parts }) => parts.map((part) => [`state:${part.name}`, `state:${name}`])),
  );
  const ids = new Set(components.map(({ id }) => id));
  const outer = (id: string): string => (ids.has(owners.get(id)!) ? owners.get(id)! : id);
  // Lag is as of the last commit, and more input may have come since.
  const isCaughtUp = isFresh && status === 'ok' && !isBehind(overview) && !isDormant(overview);

  const parts = components
    .filter(({ id }) => outer(id) === id)
    .map((component): Part => {
      const { id, name, kind, detail, lag, staleMs } = component;
      const shares = components.flatMap((one) => (outer(one.id) === id ? (one.capacity ?? []) : []));
      const capacity = shares.length > 0 ? Math.max(...shares) : null;
      const busyTone = (capacity ?? 0) >= BUSY ? 'warn' : isFresh && !staleMs ? 'ok' : 'plain';
      const level = findings.find((one) => one.component && outer(one.component) === id)?.level;
      return {
        ...component,
        capacity,
        role: kind === 'state' && states.some((one) => one.name === name && isTable(one)) ? 'table' : kind,
        tone: level === 'bad' || level === 'warn' ? level : busyTone,
        busyTone,
        about: staleMs
          ? `stale: ${wholeSeconds(staleMs)} old`
          : lag?.amount
            ? `${lagText(lag)} to read`
            : lag && isCaughtUp
              ? 'nothing left to read'
              : detail,
      };
    });

  const edges = new Map<string, Edge>();
  for (const edge of overview.edges) {
    const [from, to] = [outer(edge.from), outer(edge.to)];
    if (from === to && edge.from !== edge.to) continue;
    const key = JSON.stringify([from, to]);
    const { rows = 0, rowsPerSecond = 0 } = edges.get(key) ?? {};
    edges.set(key, {
      ...edge,
      from,
      to,
      rows: rows + edge.rows,
      rowsPerSecond: rowsPerSecond + edge.rowsPerSecond,
    });
  }
  return { parts, edges: [...edges.values()] };
}
