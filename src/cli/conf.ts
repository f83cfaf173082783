import { LeisterError, messageOf } from '../base/errors.ts';
import { checkConfig } from '../core/config.ts';

/** A wrong setting on the command line is wrong usage, unlike one in a program or a file. */
export function checkConf(conf: Readonly<Record<string, unknown>> = {}): void {
  try {
    checkConfig(conf, '--conf');
  } catch (cause) {
    throw new LeisterError('USAGE', messageOf(cause), { cause });
  }
}
