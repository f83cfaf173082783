// Tells whoever asks of each file source and sink that a program makes, however it then wraps them.
import { channel } from 'node:diagnostics_channel';

export interface FileUse {
  /** The function that was called, such as `readLines`. */
  readonly connector: string;
  /** As it was given. */
  readonly path: unknown;
  readonly writes: boolean;
  /** Such as `s3`, if the path is a URL. */
  readonly scheme?: string;
}

const uses = channel('leister.file-use');

export function announceFileUse(use: FileUse): void {
  uses.publish(use);
}

/** Gives the result of `work`, and the uses that were announced meanwhile. */
export async function withFileUses<T>(work: () => Promise<T>): Promise<[T, FileUse[]]> {
  const heard: FileUse[] = [];
  const hear = (use: unknown): void => void heard.push(use as FileUse);
  uses.subscribe(hear);
  try {
    return [await work(), heard];
  } finally {
    uses.unsubscribe(hear);
  }
}
