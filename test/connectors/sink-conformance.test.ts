import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { writeCsv, writeJsonl } from '../../src/connectors/files/index.ts';
import { jsonlFile, tempDir } from '../support/files.ts';
import { built, sinkConformance } from './sink-conformance.ts';

const exclusive = /already holds data|another run or another sink is writing/;

sinkConformance('writeJsonl', {
  exclusive,
  async target() {
    const path = join(tempDir(), 'out.jsonl');
    return {
      sink: () => writeJsonl(path),
      module: `import { writeJsonl } from ${built('index.js')}; export default writeJsonl(${JSON.stringify(path)});`,
      rows: async () => (existsSync(path) ? jsonlFile(path) : []),
      contents: () => readdirSync(dirname(path)),
    };
  },
});

sinkConformance('writeCsv', {
  exclusive,
  nullAs: '',
  async target() {
    const path = join(tempDir(), 'out.csv');
    // A spreadsheet's apostrophes change text on purpose.
    const options = { spreadsheet: false };
    return {
      sink: () => writeCsv(path, options),
      module: `import { writeCsv } from ${built('index.js')}; export default writeCsv(${JSON.stringify(path)}, ${JSON.stringify(options)});`,
      contents: () => readdirSync(dirname(path)),
      async rows() {
        const records = parse<Record<string, string>>(existsSync(path) ? readFileSync(path) : '', {
          columns: true,
        });
        return records.map(({ id, text, amount }) => ({ id: Number(id), text, amount: Number(amount) }));
      },
    };
  },
});
