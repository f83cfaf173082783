// The line that shows a run's progress on a terminal.
import { createLogUpdate } from 'log-update';
import { printable } from '../base/printable.ts';
import type { CommitEvent, RunEvent } from '../contracts/events.ts';
import { redact } from '../io/redact.ts';
import { grouped, plural } from './words.ts';

const FRAME_MS = 100;
const RATE_WINDOW_MS = 3000;
const BAR_WIDTH = 20;
/** A failure that has not come again for this long is over. */
const TROUBLE_MS = 30_000;

/** Turns a run's events into a line of text. */
export class Progress {
  #txid = 0;
  #rows = 0;
  #letters = 0;
  /** The failure that is being retried. */
  #trouble: { text: string; sinceMs?: number } | undefined;
  readonly #partitions = new Map<string, CommitEvent['progress'][number]>();
  readonly #samples: { timeMs: number; rows: number }[];

  constructor(startMs: number) {
    this.#samples = [{ timeMs: startMs, rows: 0 }];
  }

  onEvent(event: RunEvent): void {
    if (event.kind === 'retrying') this.#trouble = { text: printable(redact(event.message)) };
    // A recovery shows only that the store is back. Partitions are listed once the sinks and sources are, too.
    if (event.kind === 'listed' || event.kind === 'commit') this.#trouble = undefined;
    if (event.kind === 'recovered' || event.kind === 'commit') this.#txid = event.txid;
    if (event.kind !== 'commit') return;
    this.#rows += event.rows;
    for (const count of Object.values(event.deadLetters)) this.#letters += count;
    for (const part of event.progress) this.#partitions.set(part.partition, part);
  }

  line(nowMs: number, columns: number): string {
    const samples = this.#samples;
    samples.push({ timeMs: nowMs, rows: this.#rows });
    while (samples.length > 2 && samples[1]!.timeMs <= nowMs - RATE_WINDOW_MS) samples.shift();
    const rate = ((this.#rows - samples[0]!.rows) * 1000) / Math.max(1, nowMs - samples[0]!.timeMs);
    if (this.#trouble && nowMs - (this.#trouble.sinceMs ??= nowMs) < TROUBLE_MS) {
      return `txid ${this.#txid}  retrying: ${this.#trouble.text}`.slice(0, columns - 1);
    }
    const parts = [plural(this.#rows, 'row'), `${grouped(rate)} rows/s`, `txid ${this.#txid}`];
    if (this.#letters > 0) parts.push(plural(this.#letters, 'dead letter'));

    let [done, total] = [0, 0];
    for (const part of this.#partitions.values()) [done, total] = [done + part.done, total + part.total];
    if (total === 0) return parts.join('  ').slice(0, columns - 1);
    const share = Math.min(1, done / total);
    const text = [`${Math.floor(share * 100)}%`.padStart(4), ...parts].join('  ');
    const filled = Math.floor(share * BAR_WIDTH);
    const bar = `${'█'.repeat(filled)}${'░'.repeat(BAR_WIDTH - filled)} `;
    return (bar.length + text.length < columns ? bar + text : text).slice(0, columns - 1);
  }
}

/** Keeps the line at the bottom of the terminal until the returned function is called. */
export function showProgress(progress: Progress): () => void {
  // Only `write` is handed over: some terminals report zero rows, and nothing would be drawn on those.
  const terminal = { write: (text: string) => process.stderr.write(text) } as NodeJS.WritableStream;
  const draw = createLogUpdate(terminal, { showCursor: true, defaultWidth: 1000 });
  let drawing = false;
  let shown = false;
  let midLine = false;
  const update = (line: string | undefined): void => {
    drawing = true;
    if (line !== undefined) draw(line);
    else if (shown) draw.clear();
    shown = line !== undefined;
    drawing = false;
  };

  // The next frame would erase whatever else was printed, such as the user's console.log, so make way for it.
  const restores = [process.stdout, process.stderr]
    .filter((stream) => stream.isTTY)
    .map((stream) => {
      const { write } = stream;
      stream.write = (chunk: string | Uint8Array, ...rest: unknown[]): boolean => {
        if (!drawing && chunk.length > 0) {
          update(undefined);
          midLine = chunk.at(-1) !== '\n' && chunk.at(-1) !== 0x0a;
        }
        return Reflect.apply(write, stream, [chunk, ...rest]) as boolean;
      };
      return () => (stream.write = write);
    });

  const timer = setInterval(() => {
    if (!midLine) update(progress.line(performance.now(), process.stderr.columns || 80));
  }, FRAME_MS).unref();
  return () => {
    clearInterval(timer);
    update(undefined);
    for (const restore of restores) restore();
  };
}
