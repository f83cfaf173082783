// The build puts the files' text in this module's place, so that the page goes along into an application's bundle.
import { readFile } from 'node:fs/promises';
import { HOME } from '../base/home.ts';

export function readPageFile(name: string): Promise<string | undefined> {
  return readFile(new URL(`ui/page/${name}`, HOME), 'utf8').catch(() => undefined);
}
