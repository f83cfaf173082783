import type { KeyRange } from '../../contracts/store.ts';

/** What is watched of a state: some encoded keys, or ranges of them. */
export type Selection = { readonly keys: readonly string[] } | { readonly ranges: readonly KeyRange[] };

/** Every key is JSON, and so starts with a printable ASCII character. */
export const EVERY_KEY: Selection = { ranges: [['', '\x7f']] };
