import { below } from './random.mjs';
import { writeWithTotals } from './totals.mjs';

export function writeKeys(dir, scale) {
  const rows = Math.round(5e6 * scale);
  const users = Math.ceil(rows / 5);
  return writeWithTotals(dir, { rows, extension: 'jsonl' }, (i, add) => {
    // Every fifth row follows a permutation (611,953 is prime), so that every user occurs.
    const user = `user-${i % 5 === 0 ? ((i / 5) * 611_953) % users : below(users)}`;
    const amount = 1 + below(1000);
    add(user, amount);
    return JSON.stringify({ user, amount });
  });
}
