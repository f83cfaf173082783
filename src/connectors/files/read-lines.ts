import { refuse } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';
import type { Source } from '../../contracts/source.ts';
import { type Chunk, DAMAGED, type Parsed } from './format.ts';
import { FILE_OPTIONS, type ReadFileOptions } from './source.ts';
import { textSource } from './text-source.ts';
import { isDamaged, repaired, splitLines } from './text.ts';

/** Each line of a file, or of the files that a glob matches, without its line end. */
export function readLines(path: string, options: ReadFileOptions = {}): Source<string> {
  return textSource<string, never>(path, options, {
    name: 'readLines',
    kind: 'file-lines',
    check: () => checkOptions(options, FILE_OPTIONS, 'readLines'),
    parse: (chunk, _layout, limit) => parseLines(chunk, limit),
    reread() {
      refuse('UNREADABLE', 'It is only a part of a line.');
    },
  });
}

function parseLines({ text, firstLine, damaged }: Chunk, limit: number): Parsed<string, never> {
  const lines = splitLines(text);
  const whole = lines.length <= limit;
  if (!whole) lines.length = limit;
  if (!damaged) return { rows: lines, numbers: firstLine, rejected: [], lines: lines.length, whole };
  const numbered = lines.map((text, i) => ({ text, line: firstLine + i, bad: isDamaged(text) }));
  const good = numbered.filter(({ bad }) => !bad);
  return {
    rows: good.map(({ text }) => text),
    numbers: good.map(({ line }) => line),
    rejected: numbered
      .filter(({ bad }) => bad)
      .map(({ text, line }) => ({ line, cause: DAMAGED, text: repaired(text) })),
    lines: lines.length,
    whole,
  };
}
