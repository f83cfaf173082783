// A task must have all of a batch's rows before it begins. Those that do not fit wait in scratch space.
import { decode, encode } from '../../base/codec.ts';
import { total } from '../../base/total.ts';
import type { Scratch } from '../../contracts/scratch.ts';
import type { Chunk, SinkRows, StageMessage } from '../protocol.ts';

/** What a row costs beside its text: its place in the columns of origins and order. */
const ROW_LENGTH = 72;

export function lengthOf(message: StageMessage): number {
  if (message.kind === 'chunk')
    return message.spooled?.length ?? message.keys.length + message.values.length + message.rows * ROW_LENGTH;
  if (message.kind !== 'sink rows') return 0;
  return total(message.texts, (text) => text.length + ROW_LENGTH);
}

/** A stand-in without the rows. */
export function spool(message: Chunk | SinkRows, scratch: Scratch): StageMessage {
  const spooled = { read: scratch.put(encode(message)), length: lengthOf(message) };
  if (message.kind === 'sink rows') return { ...message, texts: [], turns: [], orders: [], spooled };
  const shuffles = message.shuffles.slice(0, 1);
  return {
    ...message,
    shuffles,
    keys: '',
    values: '',
    ends: [],
    times: [],
    lastTimes: [],
    provenance: null,
    spooled,
  };
}

export function unspool<M extends Chunk | SinkRows>(message: M): M {
  return message.spooled ? (decode(message.spooled.read()) as M) : message;
}
