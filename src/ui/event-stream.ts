// A watch as server-sent events.
import { codeOf, messageOf, preview, refuse } from '../base/errors.ts';
import { printable } from '../base/printable.ts';
import { keysFor, rangesFor } from '../inspect/key-text.ts';
import { EVERY_KEY, type Selection } from '../inspect/watch/selection.ts';
import { overdue } from '../inspect/watch/turns.ts';
import type { StoredChange, Watcher } from '../inspect/watch/watcher.ts';
import { redact } from '../io/redact.ts';
import { within } from '../io/within.ts';

/** A proxy closes a connection that stays silent. */
const SILENCE_MS = 15_000;
const CHUNK_LENGTH = 16_384;
const COMMENT = ':\n\n';

/** A text stands for every key that it may mean, since which of them will come cannot be known. */
export function selectionFor(
  key: string | undefined,
  prefix: string | undefined,
  jsonOnly: boolean,
): Selection {
  if (key !== undefined && prefix !== undefined) refuse('USAGE', 'Give a key or a prefix, not both.');
  if (key === undefined) return prefix === undefined ? EVERY_KEY : { ranges: rangesFor(prefix, jsonOnly) };
  const keys = [...new Set(keysFor(key, jsonOnly))];
  return keys.length > 0 ? { keys } : refuse('USAGE', `${preview(key)} is not the JSON of a key.`);
}

function eventOf({ txid, key, value, last }: StoredChange): string {
  const json = `{"txid":${txid},"key":${key},${value === undefined ? '' : `"value":${value},`}"last":${last}}`;
  return `data: ${printable(json)}\n\n`;
}

/** `undefined` at the end of the watch. */
async function nextChunk(watcher: Watcher): Promise<string | undefined> {
  const hasMore = await within(SILENCE_MS, watcher.wait());
  if (!hasMore) return hasMore === undefined ? COMMENT : undefined;
  for (let turn; (turn = overdue());) await turn;
  let text = '';
  for (let change; text.length < CHUNK_LENGTH && (change = watcher.take());) text += eventOf(change);
  return text || COMMENT;
}

/** It takes changes only as fast as the client does, so a slow client is a slow reader. */
export async function eventStream(
  watcher: Watcher,
  request: Request,
): Promise<ReadableStream<Uint8Array> | null> {
  const end = (): void => {
    request.signal.removeEventListener('abort', end);
    watcher.end();
  };
  request.signal.addEventListener('abort', end);
  await watcher.opened;
  if (request.method === 'HEAD' || request.signal.aborted) return (end(), null);
  let isCancelled = false;
  return new ReadableStream<Uint8Array>(
    {
      // A server sends the headers with the first bytes.
      start: (stream) => stream.enqueue(Buffer.from(COMMENT)),
      async pull(stream) {
        let isOver = false;
        const text = await nextChunk(watcher).catch((error: unknown) => {
          isOver = true;
          const failure = { error: redact(messageOf(error)), code: codeOf(error) };
          return `event: error\ndata: ${printable(JSON.stringify(failure))}\n\n`;
        });
        if (isCancelled) return;
        if (text !== undefined) stream.enqueue(Buffer.from(text));
        if (text !== undefined && !isOver) return;
        end();
        stream.close();
      },
      cancel() {
        isCancelled = true;
        end();
      },
    },
    { highWaterMark: 0 },
  );
}
