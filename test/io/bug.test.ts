import { createServer } from 'node:http';
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { isUnreachable } from '../../src/base/errors.ts';
import { explain as kafka } from '../../src/connectors/kafka/errors.ts';
import { bugOf } from '../../src/io/bug.ts';
import { Gateway } from '../../src/io/hbase/gateway.ts';
import { explain as redis } from '../../src/io/redis/errors.ts';

const explainers = {
  kafka: (error: unknown) => kafka(error, 'read', { brokers: 'k:1', properties: {}, secrets: ['s3cret'] }),
  redis: (error: unknown) => redis(error, { shown: 'r:1', password: 's3cret' } as never, false),
};

test.for(Object.entries(explainers))(
  '%s waits out an unknown error, but no programming error',
  ([, explain]) => {
    expect(isUnreachable(explain(new Error('gone')))).toBe(true);
    for (const name of ['TypeError', 'RangeError', 'ReferenceError']) {
      expect(explain(runInNewContext(`new ${name}('bad s3cret')`))).toMatchObject({
        code: 'INTERNAL',
        message: expect.stringContaining(`${name}: bad *** (at `),
      });
    }
  },
);

test('a request that breaks off is no programming error, but one that cannot be made is', async () => {
  const server = createServer((request) => request.destroy()).listen(0, '127.0.0.1');
  await once(server, 'listening');
  const base = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const gateway = new Gateway({ shown: base, base } as never);
  try {
    expect(bugOf(await fetch(base).catch((error: unknown) => error))).toBeUndefined();
    await expect(gateway.send('GET', 'version')).rejects.toMatchObject({ code: 'UNREACHABLE' });
    await expect(gateway.send('GET', 'version', {})).rejects.toMatchObject({ code: 'INTERNAL' });
  } finally {
    server.close();
  }
});
