import type { Notice } from '../../base/notices.ts';
import { messageTimeoutMs } from '../../core/config.ts';
import type { CreditMessage, Message, TupleMessage } from '../../engine/messages.ts';
import { systemClock } from '../../io/system-clock.ts';
import { BYTES_MAX, InFlight } from './in-flight.ts';
import { frameOf, type Pipe } from './pipe.ts';
import type { Life, Shell } from './shell.ts';
import type { Packet } from './wire.ts';

interface Input {
  readonly id: string;
  readonly stream: string;
  readonly task: number;
  readonly tuple: readonly [payload: string];
}

const SYSTEM_TASK = -1;
const FLUSH_LENGTH = 64 * 1024;
const PROBES_HELD_MAX = 256;

/**
 * To the engine, each tracked input is a tree of its own. So the roots of what it sends name Storm's anchors, and
 * what it tells the acker names the tuple to ack or fail.
 */
export class BoltShell implements Shell {
  readonly #pipe: Pipe;
  readonly #warn: Notice;
  #life: (Life & { inFlight: InFlight }) | undefined;
  /** What came while there was no worker. Senders get no credit for it, which bounds it. */
  #early: Input[] | undefined = [];
  /** Storm's ids by root, in two generations. An id leaves at its verdict: a second use would end Storm's worker. */
  #held = new Map<number, string>();
  #older = new Map<number, string>();
  #nextRoot = 0;
  #cancelSweep: (() => void) | undefined;
  /** By sender: the probes of spouts, whose acks are their credits. */
  readonly #probes = new Map<number, { readonly id: string; readonly sequence: number }[]>();
  /** By sender: the last probe that came while the inbox held too many bytes. */
  readonly #postponed = new Map<number, CreditMessage>();
  #inboxBytes = 0;
  #output = '';
  #warned = false;

  constructor(pipe: Pipe, warn: Notice) {
    this.#pipe = pipe;
    this.#warn = warn;
  }

  get backlog(): number {
    return this.#output.length;
  }

  receive(frame: unknown): void {
    const input = frame as Input;
    const { id, stream } = input;
    if (stream === '__heartbeat') return this.say({ command: 'sync' });
    if (input.task === SYSTEM_TASK) return this.say({ command: 'ack', id });
    if (!this.#life) return void (this.#early ? this.#early.push(input) : this.say({ command: 'fail', id }));

    const { wire, inFlight } = this.#life;
    const packet = wire.packetOf(input.tuple[0]);
    const { kind, from, sequence } = packet;
    if (kind === 'probe' && wire.isInSpout(from)) this.#holdProbe(id, packet);
    // Storm keeps every tuple until it is acked, tracked or not.
    else if (kind !== 'tracked') this.say({ command: 'ack', id });

    if (kind === 'credit') inFlight.credit({ kind, from, to: wire.own, sequence });
    else if (kind !== 'probe') this.#deliver(input, packet);
    else {
      this.#postponed.set(from, { kind, from, to: wire.own, sequence });
      this.#passProbes();
    }
  }

  send(message: Message): void {
    const { wire, inFlight } = this.#life!;
    switch (message.kind) {
      case 'tuple': {
        const anchors = this.#anchorsOf(message.edges ?? []);
        const emit = wire.emitOfTuple(message, anchors.length > 0);
        this.say({ ...emit, anchors });
        return inFlight.sent(message, emit.tuple[0].length);
      }
      case 'credit':
        return wire.isInSpout(message.to) ? this.#ackProbes(message) : this.say(wire.emitOfCredit(message));
      case 'probe':
        return this.say(wire.emitOfCredit(message));
      case 'ack':
      case 'fail': {
        const root = message.rootHigh;
        const id = this.#idOf(root);
        if (this.#held.delete(root) || this.#older.delete(root)) this.say({ command: message.kind, id });
        return;
      }
      case 'reset':
        if (this.#warned) return;
        this.#warned = true;
        this.#warn('resetTimeout does nothing on a cluster. Raise topology.message.timeout.secs instead.');
    }
  }

  say(message: object): void {
    if (this.#output === '') queueMicrotask(() => this.flush());
    this.#output += frameOf(message);
    if (this.#output.length >= FLUSH_LENGTH) this.flush();
  }

  attach(life: Life): void {
    this.#life = { ...life, inFlight: new InFlight(life.wire, life.worker, (probe) => this.send(probe)) };
    this.#inboxBytes = 0;
    this.#sweepEvery(messageTimeoutMs(life.config));
    for (const input of this.#early!.splice(0)) this.receive(input);
  }

  detach(forGood: boolean): void {
    this.#life?.inFlight.close();
    this.#life = undefined;
    this.#cancelSweep?.();
    const others = [...this.#probes.values(), forGood ? (this.#early ?? []) : []].flat();
    this.#fail([...this.#held.values(), ...this.#older.values(), ...others.map(({ id }) => id)]);
    for (const map of [this.#held, this.#older, this.#probes, this.#postponed]) map.clear();
    if (forGood) this.#early = undefined;
  }

  flush(): void {
    const output = this.#output;
    this.#output = '';
    if (output !== '') this.#pipe.write(output);
  }

  #deliver({ id, stream }: Input, { kind, from, sequence, body }: Packet): void {
    const { wire, worker } = this.#life!;
    const root = (this.#nextRoot = (this.#nextRoot + 1) | 0);
    if (kind === 'tracked') this.#held.set(root, id);
    this.#inboxBytes += body.length;
    // The engine reads these when it takes the tuple out of its inbox.
    let content: Pick<TupleMessage, 'values' | 'trace'> | undefined;
    const take = (): NonNullable<typeof content> => {
      if (content) return content;
      this.#inboxBytes -= body.length;
      if (this.#postponed.size > 0) queueMicrotask(() => this.#passProbes());
      return (content = wire.contentOf(body));
    };
    worker.receive({
      kind: 'tuple',
      from,
      to: wire.own,
      stream,
      sequence,
      edges: kind === 'tracked' ? [root, 0, 0, 1] : undefined,
      get values() {
        return take().values;
      },
      get trace() {
        return take().trace;
      },
    });
  }

  #idOf(root: number): string | undefined {
    return this.#held.get(root) ?? this.#older.get(root);
  }

  #anchorsOf(edges: readonly number[]): string[] {
    const anchors: string[] = [];
    for (let at = 0; at < edges.length; at += 4) {
      const id = this.#idOf(edges[at]!);
      if (id !== undefined) anchors.push(id);
    }
    return anchors;
  }

  #passProbes(): void {
    if (this.#inboxBytes >= BYTES_MAX) return;
    for (const probe of this.#postponed.values()) this.#life?.worker.receive(probe);
    this.#postponed.clear();
  }

  #holdProbe(id: string, { from, sequence }: Packet): void {
    const probes = this.#probes.get(from) ?? [];
    this.#probes.set(from, probes);
    if (probes.push({ id, sequence }) > PROBES_HELD_MAX) this.#fail([probes.shift()!.id]);
  }

  #ackProbes({ to, sequence }: CreditMessage): void {
    const probes = this.#probes.get(to) ?? [];
    for (const probe of probes) if (probe.sequence <= sequence) this.say({ command: 'ack', id: probe.id });
    this.#probes.set(
      to,
      probes.filter((probe) => probe.sequence > sequence),
    );
  }

  /** A tuple that the bolt never answers has timed out at its spout, but Storm would keep it for ever. */
  #sweepEvery(intervalMs: number): void {
    if (intervalMs === Infinity) return;
    this.#cancelSweep = systemClock.setTimer(intervalMs, () => {
      this.#fail([...this.#older.values()]);
      [this.#older, this.#held] = [this.#held, new Map()];
      this.#sweepEvery(intervalMs);
    });
  }

  #fail(ids: readonly string[]): void {
    for (const id of ids) this.say({ command: 'fail', id });
  }
}
