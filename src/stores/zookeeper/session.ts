// One connection to one server. The client would reconnect for ever and hold calls meanwhile; a session fails instead.
import type { Socket } from 'node:net';
import type ZooKeeper from 'node-zookeeper-client';
import { messageOf } from '../../base/errors.ts';

export type Library = typeof ZooKeeper;
export type Done<T> = (error: unknown, result?: T) => void;

/** Inside the client, whose version is pinned for it. */
interface Manager {
  socket?: Socket;
  connect(): void;
  onSocketData(data: Buffer): void;
  onSocketError(error: Error): void;
}

/** Why a session has ended. */
export class SessionEnd extends Error {
  /** The server's error code, if it sent one that the client does not know. */
  code: number | undefined;
}

/** Calls fail when the server has answered none of them for so long. */
const SILENCE_MS = 10_000;

export class Session {
  readonly client: ZooKeeper.Client;
  /** Fails if the server cannot be reached. */
  readonly ready: Promise<unknown>;
  end: SessionEnd | undefined;
  readonly #manager: Manager;
  readonly #waiting = new Set<(error: Error) => void>();
  #timer: NodeJS.Timeout | undefined;

  constructor(library: Library, server: string, credentials: string | undefined) {
    const client = (this.client = library.createClient(server, { retries: 0 }));
    const manager = (this.#manager = (client as unknown as { connectionManager: Manager }).connectionManager);
    const onData = manager.onSocketData.bind(manager);
    const onError = manager.onSocketError.bind(manager);
    manager.onSocketData = (data) => {
      this.#timer?.refresh();
      try {
        onData(data);
      } catch (error) {
        const code = /^Unknown code: (-\d+)/.exec(messageOf(error))?.[1];
        this.close(
          code ? `it answered with the error ${code}` : 'it does not answer as ZooKeeper does',
          code,
        );
      }
    };
    manager.onSocketError = (error) => {
      onError(error);
      this.close(messageOf(error instanceof AggregateError ? error.errors[0] : error));
    };
    if (credentials) client.addAuthInfo('digest', Buffer.from(credentials));
    client.on('authenticationFailed', () =>
      this.close('it refused the password', library.Exception.AUTH_FAILED),
    );
    client.on('expired', () => this.close('it ended the session'));
    this.ready = this.call((done) => client.once('connected', () => done(null)));
    client.connect();
    manager.connect = () => this.close('it closed the connection');
  }

  call<T = void>(send: (done: Done<T>) => void): Promise<T> {
    return new Promise((resolve, reject) => {
      if (this.end) return reject(this.end);
      this.#waiting.add(reject);
      this.#timer ??= setTimeout(() => this.#onSilence(), SILENCE_MS);
      send((error, result) => {
        this.#waiting.delete(reject);
        if (this.#waiting.size === 0) this.#stopTimer();
        if (error) reject(error);
        else resolve(result as T);
      });
    });
  }

  close(why: string, code?: number | string): void {
    if (this.end) return;
    this.end = Object.assign(new SessionEnd(why), { code: code === undefined ? undefined : Number(code) });
    this.#stopTimer();
    for (const reject of this.#waiting) reject(this.end);
    // The client makes its socket a tick after it is told to connect.
    process.nextTick(() => {
      const { socket } = this.#manager;
      if (!socket || socket.destroyed) return;
      if (socket.connecting) return void socket.destroy(this.end);
      this.client.close();
      socket.destroy();
    });
  }

  /** If it was this thread that stood still, the answers are waiting to be read. */
  #onSilence(): void {
    const { socket } = this.#manager;
    const heard = socket?.bytesRead;
    setImmediate(() => {
      if (this.#timer && socket?.bytesRead === heard)
        this.close(`it has not answered for ${SILENCE_MS / 1000} s`);
    });
  }

  #stopTimer(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
  }
}
