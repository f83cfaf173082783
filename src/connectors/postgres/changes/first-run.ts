// What comes before the first copy: proving that it can be made, and naming its slot and publication.
import { randomBytes } from 'node:crypto';
import type { Table } from './catalog.ts';
import { tablesToCopy } from './fitness.ts';
import { warnOfForeignKeys } from './foreign-keys.ts';
import type { Claim } from './position.ts';
import { checkMayPublish, findPublication, flawOf } from './publication.ts';
import { listSlots, type Server } from './server.ts';
import { dropClaim, dropSlot, type Sql, type Subject } from './subject.ts';

export interface Proof {
  readonly tables: readonly Table[];
  readonly makesPublication: boolean;
}

const prefixOf = ({ pipeline, name }: Subject): string =>
  `${`leister_${pipeline}_${name}`
    .toLowerCase()
    .replace(/[^a-z\d]+/g, '_')
    .slice(0, 50)}_`;

/** A default name is new each time, so that no two states can share a slot. */
export function newClaim(subject: Subject, server: Server): Claim {
  const own = prefixOf(subject) + randomBytes(6).toString('hex');
  const { slot = own, publication = own } = subject.options;
  return { server: server.id, slot, publication };
}

/** Whether a claim from an earlier run, which was killed before its copy was committed, still serves. */
export function isCurrent(claim: Claim, { options }: Subject, server: Server): boolean {
  const { slot = claim.slot, publication = claim.publication } = options;
  return claim.server === server.id && slot === claim.slot && publication === claim.publication;
}

/** Whether the publication has a name that we made up, so that nobody else can be using it. */
export const isOwn = (subject: Subject, { publication }: Claim): boolean =>
  subject.options.publication === undefined && publication.startsWith(prefixOf(subject));

/** Throws what would stop a first copy. `claim` is the state's, if it has one. It writes nothing. */
export async function proveCopy(sql: Sql, subject: Subject, server: Server, claim?: Claim): Promise<Proof> {
  const tables = await tablesToCopy(sql, subject);
  await warnOfForeignKeys(sql, subject, tables);
  const name = claim && !isOwn(subject, claim) ? claim.publication : subject.options.publication;
  const publication = name === undefined ? undefined : await findPublication(sql, server.version, name);
  const flaw = publication && flawOf(publication, tables);
  if (flaw) subject.refuse(flaw.join(' '));
  if (!publication) await checkMayPublish(sql, subject, tables);
  await checkRoomForSlot(sql, subject, claim);
  return { tables, makesPublication: !publication };
}

async function checkRoomForSlot(sql: Sql, subject: Subject, claim?: Claim): Promise<void> {
  const others = (await listSlots(sql)).filter(({ name, fits }) => !(fits && name === claim?.slot));
  const wanted = claim?.slot ?? subject.options.slot;
  if (others.some(({ name }) => name === wanted)) {
    subject.refuse(
      `it has a slot "${wanted}" that this state did not make, or made before a reset. If nothing else reads it, ` +
        `drop it with ${dropSlot(wanted!)}. Otherwise give the option "slot" another name.`,
    );
  }
  const [limit] = await sql.query<{ most: number }>(
    `SELECT current_setting('max_replication_slots')::int AS most`,
  );
  if (others.length >= limit!.most) {
    subject.refuse(
      `it has no room for another slot beside ${others.map(({ name }) => `"${name}"`).join(', ') || 'none'}. ` +
        `Drop one that nothing reads with ${dropSlot('NAME')}, or raise max_replication_slots.`,
    );
  }
  for (const { name, fits, pid } of others) {
    if (!fits || pid !== null || !name.startsWith(prefixOf(subject))) continue;
    subject.notice(
      `WARNING: The slot "${name}" at ${subject.where} is from another state of "${subject.name}", or from before ` +
        "a reset. Unless that state runs again, it fills the server's disk. To drop it, run: " +
        dropClaim({ slot: name, publication: name }),
    );
  }
}
