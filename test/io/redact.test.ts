import { expect, test } from 'vitest';
import { Progress } from '../../src/cli/progress.ts';
import { loadPeer } from '../../src/io/peer.ts';
import { parametersOf } from '../../src/io/postgres/url.ts';
import { redact, redactUrl } from '../../src/io/redact.ts';

test.each([
  ['postgres://u:secret@h:1/d', 'postgres://u:***@h:1/d'],
  ['redis://:a@b/c#d?e f@h', 'redis://:***@h'],
  [
    'postgres://h/d?password=secret&sslpassword=x&user=u',
    'postgres://h/d?password=***&sslpassword=***&user=u',
  ],
  ['host=h password=secret', 'host=h password=***'],
  ['state/a:b@c.db', 'state/a:b@c.db'],
])('%s is shown as %s', (url, shown) => expect(redactUrl(url)).toBe(shown));

test('passwords are masked inside a text', () => {
  expect(redact('bad redis://u:one@h, said two', ['two'])).toBe('bad redis://u:***@h, said ***');
});

test('a URL whose password would be read as a port and a database is refused, without the password', () => {
  expect(() => parametersOf('postgres://u:12/34@h/d')).toThrow(/^postgres:\/\/u:\*\*\*@h\/d is not/);
});

test('the progress line shows what is being retried, until the run goes on', () => {
  const progress = new Progress(0);
  progress.onEvent({ kind: 'retrying', message: 'postgres://u:secret@h/d is away' });
  expect(progress.line(1, 80)).toBe('txid 0  retrying: postgres://u:***@h/d is away');
  progress.onEvent({ kind: 'listed', partitions: [] });
  expect(progress.line(2, 80)).not.toContain('retrying');
});

test('a missing client gives the install command, and one in the project is found', async () => {
  const missing = (name: string) => () =>
    Promise.reject(
      Object.assign(new Error(`Cannot find package '${name}'`), { code: 'ERR_MODULE_NOT_FOUND' }),
    );
  await expect(loadPeer('no-client', 'It', missing('no-client'))).rejects.toThrow('npm install no-client');
  expect(await loadPeer('pg', 'It', missing('pg'))).toHaveProperty('Client');
});
