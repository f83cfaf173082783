// A state as rows of an HBase table: NAMESPACE.r.NAME is a record, and NAMESPACE.b.KEY a block. This is a stored format.
import { UnreachableError } from '../../base/errors.ts';
import { pieces } from '../../base/pieces.ts';
import { badUrl, checkTableName, parseAddress } from '../../io/hbase/address.ts';
import { Gateway } from '../../io/hbase/gateway.ts';
import {
  base64,
  bytesOf,
  OWN_FAMILY,
  ownCell,
  Table,
  unlessNoTable,
  type Row,
} from '../../io/hbase/table.ts';
import type { KvBackend } from '../kv/contract.ts';

/** HBase takes cells of 10 MB, but advises against more than this. */
const VALUE_BYTES_MAX = 2 ** 20;
const REQUEST_BYTES = 2 ** 21;
/** They must fit into a URL, and their values into one answer. */
const KEYS_PER_READ = 32;

const valueOf = (row: Row | undefined): Buffer | undefined => row && bytesOf(row.Cell[0]!.$);

export function connectHBase(url: string): KvBackend {
  const address = parseAddress(url, ['table', 'namespace']);
  const { parameters } = address;
  const namespace = parameters.get('namespace') ?? 'leister';
  if (!/^[\w-]{1,63}$/.test(namespace)) badUrl('its namespace must be 1 to 63 letters, digits, _ and -.');
  const gateway = new Gateway(address);
  const table = new Table(gateway, checkTableName(parameters.get('table') ?? 'leister'));
  const [records, blocks, clock] = [`${namespace}.r.`, `${namespace}.b.`, `${namespace}.clock`];
  const rowOf = (key: string, value: string | Buffer): Row => ({
    key: base64(key),
    Cell: [ownCell('value', value)],
  });
  const query = ['table', 'namespace'].flatMap((name) =>
    parameters.has(name) ? `${name}=${parameters.get(name)}` : [],
  );

  return {
    shown: `${address.shown}${query.length > 0 ? '?' : ''}${query.join('&')}`,
    limits: { valueBytes: VALUE_BYTES_MAX },
    prepare: (notice) => table.prepareOwn({ creates: true }, notice),

    async read(name) {
      const row = await table.versioned(records + name);
      return row && { version: row.version, value: row.values.get('value')! };
    },

    swap: async (name, version, value) =>
      (await table.swap(records + name, version, [ownCell('value', value)])) !== undefined,

    async get(keys) {
      const values: (Buffer | undefined)[] = [];
      for (const some of pieces(keys, () => 1, KEYS_PER_READ)) {
        const rows = await unlessNoTable(table.rows(some.map((key) => blocks + key)), []);
        values.push(...some.map((_, index) => valueOf(rows[index])));
      }
      return values;
    },

    async put(all) {
      // HBase warns of a request with over 5,000 rows, and may be set to refuse it.
      for (const some of pieces(all, ([, value]) => value.length + 512, REQUEST_BYTES))
        await table.put(some.map(([key, value]) => rowOf(blocks + key, value)));
    },

    remove: (keys) =>
      table.delete(
        keys.map((key) => base64(blocks + key)),
        OWN_FAMILY,
      ),

    async list(after, limit) {
      const keys: string[] = [];
      while (keys.length < limit) {
        const from = `${blocks}${keys.at(-1) ?? after}\0`;
        const scan = table.scan(from, `${namespace}.b/`, limit - keys.length, { filter: 'KeyOnlyFilter()' });
        const rows = await unlessNoTable(scan, []);
        if (rows.length === 0) break;
        for (const { key } of rows) keys.push(bytesOf(key).toString('utf8', blocks.length));
      }
      return keys;
    },

    // The gateway sends no Date header.
    async now() {
      await table.put([rowOf(clock, '-')]);
      const timestamp = (await table.row(clock))?.Cell[0]?.timestamp;
      if (timestamp === undefined)
        throw new UnreachableError(`A row that was just put into ${table.shown} is missing.`);
      return timestamp;
    },

    close: () => gateway.close(),
  };
}
