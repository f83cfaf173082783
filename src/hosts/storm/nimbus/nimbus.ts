// The calls of Nimbus's Thrift service that Leister uses. The numbers are Storm's field ids.
import { isLeisterError, LeisterError, refuse, UnreachableError } from '../../../base/errors.ts';
import { offerNearest } from '../../../base/nearest.ts';
import { redact } from '../../../io/redact.ts';
import type { StormTopology } from '../description.ts';
import { addressText, type Address } from './address.ts';
import { Connection, notNimbus } from './connection.ts';
import { lastReport, type Report } from './reports.ts';
import { binary, i32, struct, text, type Fields, type Value } from './thrift.ts';
import { encodeTopology } from './topology.ts';

export interface TopologySummary {
  readonly id: string;
  readonly name: string;
  /** `active`, `inactive`, `rebalancing` or `killed`. */
  readonly status: string;
  readonly workers: number;
  readonly tasks: number;
  readonly uptimeSecs: number;
}

export interface Cluster {
  readonly topologies: readonly TopologySummary[];
  readonly freeSlots: number;
  readonly nimbuses: readonly (Address & { readonly isLeader: boolean })[];
}

/** Half of Nimbus's default limit on a message. */
const CHUNK_BYTES = 512 * 1024;
/** A Supervisor speaks Thrift too. */
const UNKNOWN_METHOD = 1;

/** What a call may throw, in the order of its field ids. */
type Throws = readonly ('taken' | 'absent' | 'invalid' | 'denied')[];

const optional = (value: number | undefined): Value | undefined =>
  value === undefined ? undefined : i32(value);

export class Nimbus {
  readonly #connection: Connection;

  private constructor(address: Address) {
    this.#connection = new Connection(address);
  }

  /** Connects to the leader, which it asks the first of `seeds` that answers for. */
  static async connect(seeds: readonly Address[]): Promise<Nimbus> {
    const failures: LeisterError[] = [];
    for (const seed of seeds) {
      try {
        return await Nimbus.#leaderOf(seed);
      } catch (error) {
        if (!isLeisterError(error)) throw error;
        failures.push(error);
      }
    }
    const [first] = failures;
    if (failures.length === 1) throw first!;
    throw new LeisterError(first!.code, failures.map(({ message }) => message).join('\n'), { cause: first });
  }

  static async #leaderOf(seed: Address, referred = false): Promise<Nimbus> {
    const asked = new Nimbus(seed);
    let leader;
    try {
      const { nimbuses } = await asked.cluster();
      leader = nimbuses.find(({ isLeader }) => isLeader);
      // The name that a lone Nimbus gives itself need not work from here, as behind a tunnel.
      if (leader && (nimbuses.length === 1 || addressText(leader) === asked.address)) return asked;
      if (!leader || referred) {
        throw new UnreachableError(
          `Nimbus at ${asked.address} is not the leader. Try again after the election.`,
        );
      }
    } catch (error) {
      asked.close();
      throw error;
    }
    asked.close();
    try {
      return await Nimbus.#leaderOf({ host: leader.host, port: leader.port }, true);
    } catch (cause) {
      if (!isLeisterError(cause)) throw cause;
      const message = `Nimbus at ${asked.address} says that the leader is ${addressText(leader)}. ${cause.message}`;
      throw new LeisterError(cause.code, message, { cause });
    }
  }

  get address(): string {
    return addressText(this.#connection.address);
  }

  close(): void {
    this.#connection.close();
  }

  async cluster(): Promise<Cluster> {
    const summary = (await this.#call('getClusterInfo', ['denied'])) as Record<1 | 3 | 4, Fields[]>;
    const topologies = summary[3].map((one) => ({
      id: one[1] as string,
      name: one[2] as string,
      status: (one[7] as string).toLowerCase(),
      workers: one[5] as number,
      tasks: one[3] as number,
      uptimeSecs: one[6] as number,
    }));
    return {
      topologies: topologies.sort((a, b) => (a.name < b.name ? -1 : 1)),
      freeSlots: summary[1].reduce((sum, one) => sum + (one[3] as number) - (one[4] as number), 0),
      nimbuses: summary[4].map((one) => ({
        host: one[1] as string,
        port: one[2] as number,
        isLeader: one[4] as boolean,
      })),
    };
  }

  /** Throws if no topology has the name. */
  async topology(name: string): Promise<TopologySummary> {
    const { topologies } = await this.cluster();
    const found = topologies.find((one) => one.name === name);
    if (found) return found;
    const names = topologies.map((one) => one.name);
    refuse(
      'NO_TOPOLOGY',
      `No topology is named "${name}" at ${this.address}. ` +
        (names.length > 0 ? offerNearest(name, names) : 'None is running there.'),
    );
  }

  /** `undefined` if there is none, or the topology is gone. */
  async lastReport(id: string): Promise<Report | undefined> {
    let info;
    try {
      info = (await this.#call('getTopologyInfo', ['absent', 'denied'], text(id))) as Fields;
    } catch (error) {
      if (isLeisterError(error, 'NO_TOPOLOGY')) return undefined;
      throw error;
    }
    // An id ends in the time of the submission, which with the uptime gives the cluster's own clock.
    const nowSecs = Number(id.split('-').at(-1)) + (info[3] as number);
    const errors = (info[6] as [string, Fields[]][]).flatMap(([component, reported]) => {
      const executors = (info[4] as Fields[]).filter((one) => one[2] === component);
      const uptimeSecs = Math.max(0, ...executors.map((one) => one[5] as number));
      return reported.map((one) => {
        const timeSecs = one[2] as number;
        return {
          component,
          text: one[1] as string,
          timeMs: timeSecs * 1000,
          ageSecs: nowSecs - timeSecs,
          uptimeSecs,
        };
      });
    });
    return lastReport(errors);
  }

  /** Gives the place of the jar on Nimbus, which removes it after an hour. */
  async upload(jar: Uint8Array): Promise<string> {
    const location = (await this.#call('beginFileUpload', ['denied'])) as string;
    for (let at = 0; at < jar.length; at += CHUNK_BYTES) {
      await this.#call('uploadChunk', ['denied'], text(location), binary(jar.subarray(at, at + CHUNK_BYTES)));
    }
    await this.#call('finishFileUpload', ['denied'], text(location));
    return location;
  }

  async submit(topology: StormTopology, location: string): Promise<void> {
    const args = [topology.name, location, JSON.stringify(topology.conf)].map(text);
    await this.#call('submitTopology', ['taken', 'invalid', 'denied'], ...args, encodeTopology(topology));
  }

  async setActive(name: string, active: boolean): Promise<void> {
    await this.#call(active ? 'activate' : 'deactivate', ['absent', 'denied'], text(name));
  }

  async rebalance(name: string, workers: number | undefined, delaySecs: number | undefined): Promise<void> {
    const options = struct({ 1: optional(delaySecs), 2: optional(workers) });
    await this.#call('rebalance', ['absent', 'invalid', 'denied'], text(name), options);
  }

  async kill(name: string, delaySecs: number | undefined): Promise<void> {
    const options = struct({ 1: optional(delaySecs) });
    await this.#call('killTopologyWithOpts', ['absent', 'denied'], text(name), options);
  }

  async #call(method: string, throws: Throws, ...args: Value[]): Promise<unknown> {
    const { failed, fields } = await this.#connection.call(method, ...args);
    const who = `Nimbus at ${this.address}`;
    if (failed && fields[2] === UNKNOWN_METHOD) throw notNimbus(this.#connection.address);
    if (failed) {
      refuse(
        'NIMBUS_FAILED',
        `${who} failed: ${redact(String(fields[1]))}. Its log says why. ` +
          'If it has just started, it may not be the leader yet: try again.',
      );
    }
    const thrown = throws.findIndex((_, index) => fields[index + 1]);
    if (thrown < 0) return fields[0];
    const why = redact(String((fields[thrown + 1] as Fields)[1]));
    const code = {
      taken: 'NAME_TAKEN',
      absent: 'NO_TOPOLOGY',
      invalid: 'BAD_TOPOLOGY',
      denied: 'NIMBUS_DENIED',
    };
    refuse(code[throws[thrown]!], `${who} refuses: ${why}`);
  }
}
