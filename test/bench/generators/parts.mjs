import { closeSync, fsyncSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const LINES_HELD = 1000;

/** Deals lines out in turn to the files NAME-0.EXTENSION, NAME-1.EXTENSION and so on. */
export function openParts(dir, { name, extension, count, header }) {
  const parts = Array.from({ length: count }, (_, part) => ({
    file: openSync(join(dir, `${name}-${part}.${extension}`), 'w'),
    lines: header ? [`${header}\n`] : [],
  }));
  const flush = ({ file, lines }) => writeFileSync(file, lines.splice(0).join(''));
  let written = 0;
  return {
    write(line) {
      const part = parts[written++ % count];
      if (part.lines.push(`${line}\n`) === LINES_HELD) flush(part);
    },
    close() {
      for (const part of parts) {
        flush(part);
        // Otherwise the first program's commits would wait for this data to reach the disk.
        fsyncSync(part.file);
        closeSync(part.file);
      }
    },
  };
}
