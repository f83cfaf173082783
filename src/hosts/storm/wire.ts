// The engine's messages as Storm's tuples. Each is one string, since Storm's JSON parser changes or refuses much else.
import { Deserializer, Serializer } from 'node:v8';
import { refuse } from '../../base/errors.ts';
import type { Config } from '../../core/config.ts';
import { ACKER_COMPONENT, type Topology } from '../../core/topology.ts';
import { windowOf } from '../../engine/back-pressure.ts';
import { feedbackEdges, layoutOf, type Layout } from '../../engine/layout.ts';
import type { CreditMessage, TupleMessage } from '../../engine/messages.ts';
import { Serializers } from '../local/serializers.ts';
import { CREDIT_STREAM, hostOf } from './description.ts';

/** What Storm's handshake says of the tasks. */
export interface StormContext {
  readonly taskid: number;
  readonly componentid: string;
  readonly 'task->component': Readonly<Record<string, string>>;
}

export interface Packet {
  readonly kind: 'tuple' | 'tracked' | CreditMessage['kind'];
  readonly from: number;
  readonly sequence: number;
  readonly body: string;
}

interface Emit {
  readonly command: 'emit';
  readonly stream: string;
  readonly task: number;
  readonly tuple: readonly [payload: string];
  readonly need_task_ids: false;
}

/** Storm casts `task` to a Long, which a smaller number is not parsed as, and then narrows it to an int. */
const AS_LONG = 2 ** 32;

/** Tasks keep the ids that they have in a local run. Only this class knows Storm's. */
export class Wire {
  /** The engine's id of the task that Storm started. */
  readonly own: number;
  /** All that run in this process. A spout has an acker, to which each of Storm's trees is one edge. */
  readonly taskIds: readonly number[];
  readonly acker: number | undefined;
  readonly #topology: Topology;
  readonly #config: Config;
  readonly #layout: Layout;
  readonly #serializers: Serializers;
  readonly #stormIds: number[] = [];
  readonly #inSpouts = new Set<number>();

  constructor(topology: Topology, config: Config, context: StormContext) {
    const layout = (this.#layout = layoutOf(topology, config));
    this.#topology = topology;
    this.#config = config;
    this.#serializers = new Serializers(topology.serializers);
    const guests: number[] = [];
    for (const component of topology.components) {
      const host = hostOf(topology, config, component);
      const tasks = layout.tasksOf(component.id);
      if (host.kind === 'spout') tasks.forEach((task) => this.#inSpouts.add(task));
      if (host !== component) {
        if (host.id === context.componentid) guests.push(...tasks);
        continue;
      }
      // Whole-number keys are listed in ascending order.
      const ids = Object.keys(context['task->component']).filter(
        (id) => context['task->component'][id] === component.id,
      );
      if (ids.length !== tasks.length) {
        refuse(
          'BAD_TOPOLOGY',
          `Storm runs ${ids.length} task(s) of "${component.id}", but the program has ${tasks.length}. Submit it again.`,
        );
      }
      tasks.forEach((task, index) => (this.#stormIds[task] = Number(ids[index])));
    }
    this.own = this.#stormIds.indexOf(context.taskid);
    const ackers = this.isInSpout(this.own) ? layout.tasksOf(ACKER_COMPONENT) : [];
    this.acker = ackers[0];
    this.taskIds = [this.own, ...guests, ...ackers];
  }

  /** Such a task cannot be sent anything but an ack or a fail. */
  isInSpout(task: number): boolean {
    return this.#inSpouts.has(task);
  }

  /** How many tuples the engine lets a sender be ahead. The edge that closes a cycle has no limit. */
  windowOf(from: number, to: number): number {
    const [topology, config, layout] = [this.#topology, this.#config, this.#layout];
    const receiver = layout.componentOf(to)!;
    const closesCycle = feedbackEdges(topology).get(layout.componentOf(from)!)!.has(receiver);
    return closesCycle ? Infinity : windowOf({ topology, config, layout }, receiver);
  }

  emitOfTuple({ from, to, sequence, stream, values, trace }: TupleMessage, tracked: boolean): Emit {
    // The plain serializer makes a structured clone, as between threads.
    const serializer = new Serializer();
    serializer.writeHeader();
    serializer.writeValue([this.#serializers.pack(values), trace]);
    // Storm's JSON writer would escape the slashes of ordinary base64.
    const body = serializer.releaseBuffer().toString('base64url');
    return this.#emit(to, stream, `${tracked ? 'tracked' : 'tuple'} ${from} ${sequence} ${body}`);
  }

  emitOfCredit({ kind, from, to, sequence }: CreditMessage): Emit {
    return this.#emit(to, CREDIT_STREAM, `${kind} ${from} ${sequence} `);
  }

  packetOf(payload: string): Packet {
    const [kind, from, sequence, body] = payload.split(' ');
    return { kind: kind as Packet['kind'], from: Number(from), sequence: Number(sequence), body: body! };
  }

  contentOf(body: string): Pick<TupleMessage, 'values' | 'trace'> {
    const deserializer = new Deserializer(Buffer.from(body, 'base64url'));
    deserializer.readHeader();
    const [values, trace] = deserializer.readValue() as [unknown, TupleMessage['trace']];
    return { values: this.#serializers.unpack(values) as TupleMessage['values'], trace };
  }

  #emit(to: number, stream: string, payload: string): Emit {
    return {
      command: 'emit',
      stream,
      task: this.#stormIds[to]! + AS_LONG,
      tuple: [payload],
      need_task_ids: false,
    };
  }
}
