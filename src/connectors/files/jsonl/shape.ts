// The shape of a line of JSON: all of its text but the values.
import type { Outline } from '../compile.ts';

const LINE_CHARS_MAX = 32 * 1024;
const SHAPE_CHARS_MAX = 4096;
const VALUES_MAX = 256;
/** Well within the limit on nesting, so that no line of a known shape can pass that. */
const DEPTH_MAX = 16;

export interface Shape {
  /** The text before each value, and after the last. */
  readonly gaps: readonly string[];
  readonly outline: Outline;
}

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|[{}[\]]|[^\s,:{}[\]]+/g;

/**
 * Takes a line that `JSON.parse` has accepted, with its end. An array with no object or array in it counts as one value, so
 * its length may vary.
 */
export function shapeOf(line: string): Shape | undefined {
  if (line.length > LINE_CHARS_MAX) return undefined;
  const tokens = [...line.matchAll(TOKEN)];
  const gaps: string[] = [];
  let next = 0;
  let gapStart = 0;

  const value = (first: RegExpExecArray, final: RegExpExecArray): number => {
    gaps.push(line.slice(gapStart, first.index));
    gapStart = final.index + final[0].length;
    return gaps.length - 1;
  };
  const read = (depth: number): Outline | undefined => {
    if (depth > DEPTH_MAX || gaps.length >= VALUES_MAX) return undefined;
    const token = tokens[next++]!;
    if (token[0] !== '{' && token[0] !== '[') return value(token, token);
    if (token[0] === '[') {
      let end = next;
      while (!'[{]'.includes(tokens[end]![0][0]!)) end++;
      if (tokens[end]![0] === ']') {
        next = end + 1;
        return value(token, tokens[end]!);
      }
    }
    const fields: [string, Outline][] = [];
    while (tokens[next]![0] !== '}' && tokens[next]![0] !== ']') {
      const name = token[0] === '{' ? (JSON.parse(tokens[next++]![0]) as string) : '';
      const inner = read(depth + 1);
      if (inner === undefined) return undefined;
      fields.push([name, inner]);
    }
    next++;
    return token[0] === '{' ? { fields } : fields.map(([, inner]) => inner);
  };

  const outline = read(0);
  gaps.push(line.slice(gapStart));
  return outline === undefined || gaps.join('').length > SHAPE_CHARS_MAX ? undefined : { gaps, outline };
}
