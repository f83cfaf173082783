import { randomUUID } from 'node:crypto';
import { closeSync, openSync, readSync, unlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { assert, messageOf, refuse } from '../base/errors.ts';
import type { Scratch } from '../contracts/scratch.ts';

/** A temporary file without a name, so that the system frees it however the process ends. The texts are for its error. */
export function openScratch(
  what = 'A change that is too large for memory',
  outcome = 'None of it was committed.',
): Scratch {
  let file: number | undefined;
  let isClosed = false;
  let size = 0;

  function use<T>(action: (file: number) => T): T {
    assert(!isClosed, 'scratch space was used after its batch');
    try {
      if (file === undefined) {
        const path = join(tmpdir(), `leister-${randomUUID()}`);
        file = openSync(path, 'wx+', 0o600);
        unlinkSync(path);
      }
      return action(file);
    } catch (error) {
      refuse(
        'SCRATCH_FAILED',
        `${what} could not be kept in ${tmpdir()}: ${messageOf(error)}. ${outcome} ` +
          'Make room there, or set TMPDIR to a folder that has some, and run again.',
      );
    }
  }

  return {
    put(text) {
      const [start, length] = [size, Buffer.byteLength(text)];
      use((file) => writeFileSync(file, text));
      size += length;
      return reader(start, length);
    },
    close() {
      if (file !== undefined && !isClosed) closeSync(file);
      isClosed = true;
    },
  };

  /** Made apart from `put`, whose text it must not keep alive. */
  function reader(start: number, length: number): () => string {
    return () => {
      const bytes = Buffer.allocUnsafe(length);
      assert(
        use((file) => readSync(file, bytes, 0, length, start)) === length,
        'scratch space was cut short',
      );
      return bytes.toString();
    };
  }
}
