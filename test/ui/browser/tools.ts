// Finds Chromium and promtool, or installs Debian's.
import { join } from 'node:path';
import { install, onPath, unpack } from '../../integration/servers/debian.mjs';

export function findChromium(): string {
  if (process.env.CHROMIUM) return process.env.CHROMIUM;
  if (!onPath('chromium')) install('chromium', 'fonts-dejavu-core');
  return onPath('chromium')!;
}

export const findPromtool = (): string =>
  onPath('promtool') ?? join(unpack('prometheus'), 'usr/bin/promtool');
