// Marks a source that hands each row out once, so that two runs at a time would split its rows between them.

/** A property, so that it stays on a source that is spread into one of the user's own. */
export const SOLE: unique symbol = Symbol.for('leister.sole');

/** One for each such source, shared by all that wrap it. */
export interface Sole {
  /** The function that made the source, for messages. */
  readonly maker: string;
}

export const soleOf = (source: object): Sole | undefined => (source as { [SOLE]?: Sole })[SOLE];
