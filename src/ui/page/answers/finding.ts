// What each concern is given, and what it gives back.
import type { Component, Overview, Point } from '../../shapes.ts';

export type Tone = 'ok' | 'warn' | 'bad' | 'plain';

/** All that the page knows at one moment. */
export interface Sight {
  readonly overview: Overview;
  readonly history: readonly Point[];
  /** Of the overview's figures, by now. */
  readonly ageMs: number;
  /** How the latest request went. `silent` is one that hangs, and `gone` one that found nobody. */
  readonly contact: 'fine' | 'silent' | 'gone' | { readonly refusal: string };
}

/** One thing for the top of the page to say. */
export interface Finding {
  /** Tells it from the others, for as long as it lasts. */
  readonly id: string;
  /** `plain` is no fault, but keeps the page from being green. A `note` does not. */
  readonly level: 'bad' | 'warn' | 'plain' | 'note';
  /** What is wrong, and where. */
  readonly headline: string;
  readonly detail: string;
  /** What to do. */
  readonly advice?: string;
  /** The id of the component to mark in the graph. */
  readonly component?: string;
  /** The id of the panel that has more. */
  readonly panel?: string;
}

/** To one of the four questions. */
export interface Answer {
  readonly tone: Tone;
  readonly headline: string;
  readonly detail: string;
}

type Sentence = string | false | null | undefined;

export const sentences = (...all: Sentence[]): string => all.filter(Boolean).join(' ');

export const answer = (tone: Tone, headline: string, ...detail: Sentence[]): Answer => ({
  tone,
  headline,
  detail: sentences(...detail),
});

export const highest = <T>(items: readonly T[], read: (item: T) => number | null): T | undefined =>
  items.toSorted((a, b) => (read(b) ?? -1) - (read(a) ?? -1))[0];

export const titleOf = ({ kind, name }: Component): string =>
  kind === 'store'
    ? 'The commit'
    : kind === 'operators'
      ? 'The operators'
      : `${kind[0]!.toUpperCase()}${kind.slice(1)} ${name}`;

/** Also true of a topology's saved state, whose commits count no rows and which has no sources. */
export const ofTopology = ({ kind, store }: Overview): boolean =>
  kind === 'topology' || store?.states[0]?.kind === 'stateful bolt of a topology';

/** Whether the figures of the run itself say nothing, since it runs no batches now. */
export const isDormant = ({ status, store }: Overview): boolean =>
  status === 'standby' || (store?.rebuild ?? null) !== null;
