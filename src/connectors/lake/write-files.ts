import { UnreachableError } from '../../base/errors.ts';
import type { Sink, SinkContext } from '../../contracts/sink.ts';
import { announceFileUse } from '../../io/file-uses.ts';
import { writers } from '../parts.ts';
import { settingsOf, type WriteFilesOptions } from './settings.ts';
import { schemeOf } from './targets/address.ts';
import type { Target } from './targets/target.ts';
import type { Mark, Writer } from './writer.ts';

/**
 * Writes each row exactly once to a folder of finished files. `target` is a path, an `s3://` URL or a `webhdfs://`
 * URL. A file appears whole and never changes.
 */
export function writeFiles<T = unknown>(target: string, options: WriteFilesOptions<T>): Sink<T> {
  announceFileUse({ connector: 'writeFiles', path: target, writes: true, scheme: schemeOf(target) });
  // One object may serve several runs, or several sinks of one.
  const opened = new Map<SinkContext<Mark>, Writer>();
  const targets = new Set<Target>();
  let closes = 0;

  async function open(context: SinkContext<Mark>): Promise<Writer> {
    if (opened.has(context)) return opened.get(context)!;
    const closesBefore = closes;
    const checkOpen = (): void => {
      if (closes !== closesBefore) throw new UnreachableError('it was closed while it was being opened.');
    };
    const { Writer } = await import('./writer.ts');
    const settings = await settingsOf(target, options as WriteFilesOptions);
    const place = await settings.address.open();
    targets.add(place);
    checkOpen();
    const writer = new Writer(place, settings, context);
    await writer.open();
    checkOpen();
    opened.set(context, writer);
    return writer;
  }

  const sink: Sink<T, Mark> = {
    kind: 'files',
    async check(context) {
      const { checkTarget } = await import('./writer.ts');
      const settings = await settingsOf(target, options as WriteFilesOptions);
      const place = await settings.address.open();
      await checkTarget(place, settings, context).finally(() => place.close());
    },
    open: async (context) => void (await open(context)),
    ...writers<T, Mark>(async (parts, delivery, context) => (await open(context)).write(parts, delivery)),
    flush: async (context) => (await open(context)).flush(),
    close() {
      closes++;
      for (const place of targets) place.close();
      targets.clear();
      opened.clear();
    },
  };
  return sink;
}
