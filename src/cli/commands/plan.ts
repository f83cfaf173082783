import { pathToFileURL } from 'node:url';
import { isLeisterError, LeisterError } from '../../base/errors.ts';
import type { RunEvent } from '../../contracts/events.ts';
import { previewRun } from '../../run/pipeline/preview.ts';
import { setupOf } from '../../run/pipeline/setup.ts';
import { noticeTeller } from '../../run/pipeline/start.ts';
import { checkConf } from '../conf.ts';
import { printRecord } from '../format.ts';
import { printableLines, setLogFormat, warn, write } from '../output.ts';
import type { RunOptions, WatchOptions } from './run.ts';

const quoted = (names: readonly string[]): string => names.map((name) => `"${name}"`).join(', ');

/** It takes the whole command line of `run`, so that the one word is all that differs. */
export async function plan(
  file: string,
  { arg, format, logFormat, ui: _port, uiHost: _host, ...options }: RunOptions & WatchOptions,
): Promise<void> {
  setLogFormat(logFormat);
  checkConf(options.conf);
  const notices: string[] = [];
  const tellRetry = noticeTeller(warn);
  const onEvent = (event: RunEvent): void =>
    event.kind === 'notice' ? void notices.push(event.message) : tellRetry(event);
  const setup = await setupOf(pathToFileURL(file), { ...options, args: arg }, { onEvent });
  const preview = await previewRun(setup).catch((cause: unknown) => {
    if (!isLeisterError(cause)) throw cause;
    const verdict = cause.code === 'UNREACHABLE' ? 'A run would wait.' : 'A run would be refused.';
    throw new LeisterError(cause.code === 'USAGE' ? 'REFUSED' : cause.code, `${verdict} ${cause.message}`, {
      cause,
    });
  });
  if (format) return printRecord(format, { ...preview, notices });
  const { pipeline, state, txid, checked, unchecked } = preview;
  const start = txid > 0 ? `resume "${pipeline}" after txid ${txid}` : `start "${pipeline}" anew`;
  const lines = [
    `A run would ${start}, in ${state}${notices.length > 0 ? ', and say:' : '.'}`,
    ...notices.map((notice) => `  ${notice}`),
    ...(checked.length > 0 ? [`Checked: ${quoted(checked)}.`] : []),
    ...(unchecked.length > 0 ? [`Not checked, for want of a check(): ${quoted(unchecked)}.`] : []),
  ];
  await write(`${printableLines(lines.join('\n'))}\n`);
}
