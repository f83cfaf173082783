/**
 * Under this key, a tuple's values may list buffers in them that the sender is done with. Those go to another thread
 * without a copy, and are empty afterwards.
 */
export const MOVED: unique symbol = Symbol('moved');

export interface Moving {
  readonly [MOVED]?: readonly ArrayBuffer[] | undefined;
}
