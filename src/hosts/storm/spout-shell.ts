import type { CreditMessage, Message } from '../../engine/messages.ts';
import { InFlight } from './in-flight.ts';
import { frameOf, type Pipe } from './pipe.ts';
import type { Life, Shell } from './shell.ts';

interface Command {
  readonly command: 'next' | 'ack' | 'fail' | 'activate' | 'deactivate';
  readonly id: string;
}

const SYNC = frameOf({ command: 'sync' });

/** How long an empty `next` is held, instead of being asked again each millisecond. Acks wait meanwhile. */
const IDLE_HOLD_MS = 100;
const PENDING_HOLD_MS_MAX = 20;

/** A spout is heard only in a turn that Storm opens. The engine runs freely, and each turn takes what it has sent. */
export class SpoutShell implements Shell {
  readonly #pipe: Pipe;
  /** By Storm's message id: a tuple's edges, or a probe. */
  readonly #pending = new Map<string, readonly number[] | CreditMessage>();
  #life: (Life & { inFlight: InFlight }) | undefined;
  #output = '';
  #nextId = 0;
  #active = false;
  #lastEventMs = 0;
  /** Set while an empty `next` is held. */
  #holding: NodeJS.Timeout | undefined;

  constructor(pipe: Pipe) {
    this.#pipe = pipe;
  }

  get backlog(): number {
    return this.#output.length;
  }

  receive(frame: unknown): void {
    const { command, id } = frame as Command;
    if (command === 'next') return this.#next();
    this.#lastEventMs = performance.now();
    if (command === 'ack' || command === 'fail') this.#onVerdict(id, command);
    else {
      this.#active = command === 'activate';
      this.#life?.worker.setActive(this.#active);
    }
    // No `next` follows while the topology is inactive, so the callback gets a moment to speak.
    if (this.#active) this.#endTurn();
    else setImmediate(this.#endTurn);
  }

  send(message: Message): void {
    const { wire, inFlight } = this.#life!;
    if (message.kind === 'tuple') {
      const emit = wire.emitOfTuple(message, message.edges !== undefined);
      this.say({ ...emit, id: message.edges && this.#track(message.edges) });
      inFlight.sent(message, emit.tuple[0].length);
    } else if (message.kind === 'probe' && this.#active) {
      this.say({ ...wire.emitOfCredit(message), id: this.#track(message) });
    }
  }

  say(message: object): void {
    this.#output += frameOf(message);
    if (!this.#holding) return;
    clearTimeout(this.#holding);
    this.#holding = undefined;
    setImmediate(this.#endTurn);
  }

  attach(life: Life): void {
    this.#life = { ...life, inFlight: new InFlight(life.wire, life.worker, (probe) => this.send(probe)) };
    life.worker.setActive(this.#active);
  }

  detach(): void {
    this.#life?.inFlight.close();
    this.#life = undefined;
    this.#pending.clear();
  }

  /** Nothing can be said outside a turn. */
  flush(): void {}

  #next(): void {
    const nowMs = performance.now();
    if (this.#output !== '') return this.#endTurn();
    const holdMs =
      this.#pending.size === 0
        ? IDLE_HOLD_MS
        : Math.min(PENDING_HOLD_MS_MAX, (nowMs - this.#lastEventMs) / 10);
    if (holdMs < 1) this.#endTurn();
    else this.#holding = setTimeout(this.#endTurn, holdMs);
  }

  readonly #endTurn = (): void => {
    const output = this.#output;
    if (output !== '') this.#lastEventMs = performance.now();
    this.#holding = undefined;
    this.#output = '';
    this.#pipe.write(output + SYNC);
  };

  /** Ids are strings, because Storm's parser would change a large number. */
  #track(sent: readonly number[] | CreditMessage): string {
    const id = String(this.#nextId++);
    this.#pending.set(id, sent);
    return id;
  }

  #onVerdict(id: string, kind: 'ack' | 'fail'): void {
    const sent = this.#pending.get(id);
    if (!sent) return;
    this.#pending.delete(id);
    const { worker, wire, inFlight } = this.#life!;
    if ('kind' in sent) {
      if (kind === 'ack')
        inFlight.credit({ kind: 'credit', from: sent.to, to: sent.from, sequence: sent.sequence });
      return;
    }
    for (let at = 0; at < sent.length; at += 4) {
      worker.receive({
        kind,
        from: wire.own,
        to: wire.acker!,
        rootHigh: sent[at]!,
        rootLow: sent[at + 1]!,
        xorHigh: sent[at + 2]!,
        xorLow: sent[at + 3]!,
      });
    }
  }
}
