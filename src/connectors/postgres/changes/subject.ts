import { refuse } from '../../../base/errors.ts';
import type { Notice } from '../../../base/notices.ts';
import { option } from '../../../base/spelling.ts';
import type { SourceContext } from '../../../contracts/source.ts';
import { redactUrl } from '../../../io/redact.ts';
import type { ReadPostgresChangesOptions } from './options.ts';
import type { Claim } from './position.ts';

/** A `Database` or a `Session`. */
export interface Sql {
  query<Row>(text: string, values?: readonly unknown[]): Promise<Row[]>;
}

export const dropSlot = (slot: string): string => `SELECT pg_drop_replication_slot('${slot}')`;

/** Also drops the publication, if that was named after the slot. */
export const dropClaim = ({ slot, publication }: Pick<Claim, 'slot' | 'publication'>): string =>
  dropSlot(slot) + (publication === slot ? `; DROP PUBLICATION IF EXISTS "${slot}"` : '');

/** One source of one pipeline, and the words in which it refuses. */
export class Subject {
  readonly options: ReadPostgresChangesOptions;
  readonly pipeline: string;
  readonly name: string;
  /** The URL as it may be shown. */
  readonly where: string;
  readonly notice: Notice;

  constructor(options: ReadPostgresChangesOptions, context: SourceContext) {
    this.options = options;
    this.pipeline = context.pipeline;
    this.name = context.name;
    this.where = redactUrl(options.url);
    this.notice = (message) => context.notice(message);
  }

  /** For what the user can put right, and then run again. */
  refuse(why: string): never {
    refuse('POSTGRES', `The source "${this.name}" cannot read PostgreSQL at ${this.where}: ${why}`);
  }

  /** For what only a new copy puts right. `claim` names the slot that this leaves behind. */
  lose(why: string, claim?: Claim): never {
    refuse(
      'CHANGES_LOST',
      `The source "${this.name}" cannot go on with PostgreSQL at ${this.where}: ${why}\n` +
        `To copy the tables again, run with ${option({ reset: [this.name] })} and reset each state that it feeds too. ` +
        `The sinks of changes() then get the difference, which a new state would not give them.${claim ? ` Before that, drop the slot: ${dropClaim(claim)}` : ''}`,
    );
  }
}
