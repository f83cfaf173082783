// A sink that is spread into another, with a `write` of the user's own, brings along a `writeParts` that knows nothing
// of it. So a `writeParts` remembers the `write` that it stands in for, and is used only beside that one.
import type { Sink } from './sink.ts';

const STANDS_FOR = Symbol.for('leister.standsFor');

type Methods = Readonly<Partial<Record<'write' | 'writeParts', object>>>;

/** The first pairing lasts. */
export function pairWrites<S extends Methods>(sink: S): S {
  const { write, writeParts } = sink;
  if (writeParts && !(STANDS_FOR in writeParts)) Reflect.set(writeParts, STANDS_FOR, write);
  return sink;
}

export function takesParts<T>(sink: Sink<T>): sink is Sink<T> & Required<Pick<Sink<T>, 'writeParts'>> {
  const { write, writeParts }: Methods = sink;
  return writeParts !== undefined && (Reflect.get(writeParts, STANDS_FOR) ?? write) === write;
}
