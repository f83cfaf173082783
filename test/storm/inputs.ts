// Growing inputs for the two examples, with their results worked out on the way.
import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const PARTS = [0, 1, 2];
const [MINUTE_MS, HOUR_MS] = [60_000, 3_600_000];
const WORDS = ['the', 'whale', 'naïve', 'мир', '海', 'end', ...'abcdefghijklmnopqrstuvwxyz'];
const BOROUGHS = ['Bronx', 'Brooklyn', 'Manhattan', 'Queens', ''];

function dice(seed: number) {
  return (sides: number) => (seed = (seed * 48_271) % 2_147_483_647) % sides;
}

export function text(folder: string) {
  const roll = dice(1);
  const counts = new Map<string, number>();
  const input = {
    glob: join(folder, 'text-*'),
    rows: 0,
    append(lines: number) {
      for (const part of PARTS) {
        const words = Array.from({ length: lines }, () =>
          [0, 0, 0].map(() => WORDS[roll(32)] + WORDS[roll(8)]),
        );
        for (const word of words.flat()) counts.set(word, (counts.get(word) ?? 0) + 1);
        // The number tells apart files that would begin alike.
        appendFileSync(
          join(folder, `text-${part}`),
          words.map((line) => `${part} ${line.join(' ')}\n`).join(''),
        );
        input.rows += lines;
      }
    },
    expected: () => Array.from(counts, ([word, count]) => JSON.stringify([word, null, count])).sort(),
  };
  return input;
}

export function trips(folder: string) {
  const roll = dice(2);
  const clocks = PARTS.map(() => Date.UTC(2020, 0, 1));
  const windows = new Map<string, { key: string; start: number; end: number; value: any }>();
  for (const part of PARTS) writeFileSync(join(folder, `trips-${part}`), 'pickup,fare,pickup_borough\n');
  const input = {
    glob: join(folder, 'trips-*'),
    rows: 0,
    late: 0,
    append(lines: number) {
      for (const part of PARTS) {
        let csv = '';
        for (let i = 0; i < lines; i++) {
          // An hour behind is past the example's lag of ten minutes.
          const late = input.rows++ > 1000 && roll(50) === 0;
          const time = late ? clocks[part] - HOUR_MS : (clocks[part] += roll(2 * MINUTE_MS));
          // Quarters add exactly in any order.
          const [fare, borough] = [roll(400) / 4, BOROUGHS[roll(BOROUGHS.length)]];
          csv += `${new Date(time).toISOString()},${fare},${borough}\n`;
          if (late) {
            input.late++;
            continue;
          }
          const [key, start] = [borough || 'unknown', time - (time % HOUR_MS)];
          const window = windows.get(key + start) ?? {
            key,
            start,
            end: start + HOUR_MS,
            value: { trips: 0, fares: 0 },
          };
          windows.set(key + start, window);
          window.value.trips++;
          window.value.fares += fare;
        }
        appendFileSync(join(folder, `trips-${part}`), csv);
      }
    },
    /** The output's lines: those of the windows that the watermark has closed, or with `drained` all. */
    expected(drained = false) {
      const watermark = drained ? Infinity : Math.min(...clocks) - 10 * MINUTE_MS;
      return [...windows.values()]
        .flatMap((window) => (window.end <= watermark ? JSON.stringify(window) : []))
        .sort();
    },
  };
  return input;
}
