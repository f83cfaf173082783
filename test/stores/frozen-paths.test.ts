import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const folder = join(import.meta.dirname, 'formats');
const frozen = readdirSync(folder).filter((name) => !name.endsWith('.mjs'));

test.each(frozen)('the frozen state %s holds no temporary path', (name) => {
  const text = readFileSync(join(folder, name), 'latin1');
  expect(text.match(/\/(tmp|var\/folders)\/[\w./-]*|\\Temp\\/g)).toBeNull();
});
