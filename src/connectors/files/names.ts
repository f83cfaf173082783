// What a file's name says of where it came from. A name only suggests which contents to compare.
import { basename } from 'node:path';

const STAMP = /[._-](\d[\d._T-]*|old)$/;
/** Before an extension, `-2` is how people number files that have nothing to do with each other. */
const INNER_STAMP = /(\.\d[\d._T-]*|[._-]\d{4}[\d._T-]*|[._-]old)(?=\.[^.]+$)/;

/** The names that this one may be a rotated copy of: `app.log` for `app.log.1`, `app.log.2.gz` or `app.log.gz`. */
export function rotatedFrom(path: string): string[] {
  const plain = path.replace(/\.gz$/, '');
  return [...withoutStamp(plain), ...(plain === path ? [] : [plain])];
}

/** The original's own name may end in digits, so each place where the stamp could start counts. */
function withoutStamp(path: string): string[] {
  const stamp = STAMP.exec(path);
  if (!stamp) return [];
  return [...stamp[0].matchAll(/[._-]/g)].map(({ index }) => path.slice(0, stamp.index + index));
}

/**
 * The paths that this one may have been made from, by adding to the end or by a date before the extension: `app.log`
 * for `app.log.1.gz.tmp`, `app.log~` or `app-2024-03-01.log.xz`. The nearest come first.
 */
export function derivedFrom(path: string): string[] {
  const name = basename(path);
  const folder = path.slice(0, path.length - name.length);
  const starts = [...name.matchAll(/(?<=.)[._~-]/g)].map(({ index }) => name.slice(0, index)).reverse();
  const undated = [name, ...starts].flatMap((start) => {
    const stamp = INNER_STAMP.exec(start);
    if (!stamp) return [];
    const rest = start.slice(stamp.index + stamp[0].length);
    return withoutStamp(start.slice(0, -rest.length)).map((stem) => stem + rest);
  });
  return [...starts, ...undated].map((original) => folder + original);
}

export const hasGzipName = (path: string): boolean => /\.gz(ip)?$/.test(path);

export const isTemporary = (path: string): boolean => /\.(tmp|temp|part|partial)$/i.test(path);
