// What `writeFiles` asks of a disk or a server. Names are relative to the target, with `/` between folders.

export type Bytes = AsyncIterable<Uint8Array> | Iterable<Uint8Array>;

export interface Listed {
  /** Without its folder. */
  readonly name: string;
  readonly bytes: number;
}

export interface ServerUrl {
  readonly shown: string;
  readonly isSecure: boolean;
  readonly user: string | undefined;
  /** A bucket, or a host with its port. */
  readonly host: string;
  /** The folders, as they were written: nothing in them is unescaped. */
  readonly folders: readonly string[];
  readonly query: Readonly<Record<string, string | undefined>>;
}

/** An outage is an `UnreachableError`, and what the user can put right is another `LeisterError`. */
export interface Target {
  /** Throws if it is known, without writing, that nothing can be put. */
  check?(): void;
  /**
   * Makes a file appear whole and durable, unless it exists: then it says false. What `bytes` throws is thrown as it
   * is. `draft` is an unused name, under which the bytes may lie until they are all there.
   */
  put(name: string, bytes: Bytes, draft: string): Promise<boolean>;
  has(name: string): Promise<boolean>;
  /** Throws a `Missing` if there is no such file. */
  get(name: string): AsyncIterable<Buffer>;
  /** The files right in a folder, which need not exist. */
  list(folder: string): Promise<Listed[]>;
  /** Files that are gone already are passed over. */
  remove(names: readonly string[]): Promise<void>;
  /** Fails the calls under way, and all later ones. */
  close(): void;
}

export class Missing extends Error {}

/** How long a server may be silent in the middle of a request. */
export const SILENCE_MS_MAX = 30_000;

/** For a `put` whose own failures are put into words, while those of its bytes must pass untouched. */
export function watched(bytes: Bytes): { bytes: AsyncIterable<Uint8Array>; rethrow(): void } {
  let failure: { error: unknown } | undefined;
  async function* each(): AsyncGenerator<Uint8Array> {
    const iterator = (async function* () {
      yield* bytes;
    })();
    try {
      // A loop would also catch what a stream throws in at the `yield`.
      for (;;) {
        const next = await iterator.next().catch((error: unknown) => {
          failure = { error };
          throw error;
        });
        if (next.done) return;
        yield next.value;
      }
    } finally {
      await iterator.return();
    }
  }
  return {
    bytes: each(),
    rethrow() {
      if (failure) throw failure.error;
    },
  };
}
