import { refuse } from '../../base/errors.ts';
import { redactUrl } from '../../io/redact.ts';
import { checkState } from '../../stores/check-state.ts';
import { isOnServer } from '../../stores/open-store.ts';
import { printRecord } from '../format.ts';
import type { ReadingOptions } from '../options.ts';
import { say } from '../output.ts';
import { chooseState } from '../state.ts';

export async function check(options: ReadingOptions): Promise<void> {
  const given = chooseState(options.state);
  const { damage, hasChecksums } = await checkState(given);
  const state = redactUrl(given);
  if (options.format) await printRecord(options.format, { state, checksums: hasChecksums, damage });
  if (damage.length > 0) {
    refuse(
      'STATE_CORRUPT',
      `${state} is damaged:${damage.map((one) => `\n  ${one}`).join('')}\n` +
        'Restore a savepoint with --from SAVEPOINT --overwrite. Or give up just what is damaged: a name with ' +
        '`run --reset NAME`, the dead letters with `dead-letters --purge`, the history by restoring a new savepoint.',
    );
  }
  if (hasChecksums) return say(`${state} is whole: every checksum holds.`);
  const why = isOnServer(given)
    ? 'State on this server has no checksums'
    : 'It has no checksums until its next run';
  say(`All of ${state} can be read. ${why}, so a changed number would not show.`);
}
