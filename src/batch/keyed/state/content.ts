// What a cell of the cache can hold.
import type { Opened } from '../../../contracts/operator.ts';
import type { Stored } from '../../../contracts/store.ts';

const TEXT_BYTES = 24;

/** An entry that an operator has open, until the batch's writes are taken. */
export class OpenCell {
  readonly opened: Opened;
  /** As they were counted, whatever has been done to it since. */
  readonly bytes: number;
  /** Its text, while it is unchanged. */
  readonly stored: string | undefined;

  constructor(opened: Opened, stored?: string) {
    this.opened = opened;
    this.bytes = opened.bytes;
    this.stored = stored;
  }

  close(): string {
    return this.stored ?? this.opened.text();
  }
}

/** `null` is known to be absent, `undefined` is not known, and `false` is about to be loaded. */
export type Content = Stored | OpenCell | null | undefined | false;

export const isOpen = (content: Content): content is OpenCell =>
  typeof content === 'object' && content !== null;

export const isPresent = (content: Content): content is Stored | OpenCell =>
  content !== undefined && content !== null && content !== false;

export const bytesOf = (content: Content): number =>
  typeof content === 'string' ? TEXT_BYTES + content.length : isOpen(content) ? content.bytes : 0;
