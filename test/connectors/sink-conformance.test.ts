import { join } from 'node:path';
import { writeJsonl } from '../../src/connectors/files/index.ts';
import { jsonlFile, tempDir } from '../support/files.ts';
import { built, sinkConformance } from './sink-conformance.ts';

// `writeCsv` differs from it only in how it renders a row.
sinkConformance('writeJsonl', {
  exclusive: /already holds data|another run or another sink is writing/,
  async target() {
    const path = join(tempDir(), 'out.jsonl');
    return {
      sink: () => writeJsonl(path),
      module: `import { writeJsonl } from ${built('index.js')}; export default writeJsonl(${JSON.stringify(path)});`,
      rows: async () => jsonlFile(path),
    };
  },
});
