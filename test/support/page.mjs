// Bundles the dashboard's page with its two libraries, so that it needs no network and an install needs neither.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';

const LIBRARIES = ['uplot', '@dagrejs/dagre', '@dagrejs/graphlib'];

export async function buildPage(root) {
  const outdir = join(root, 'dist/ui/page');
  await build({
    absWorkingDir: root,
    entryPoints: ['src/ui/page/main.ts', 'src/ui/page/style.css'],
    outdir,
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2023',
    logLevel: 'warning',
  });
  const licence = (name) => `${name}\n\n${readFileSync(join(root, 'node_modules', name, 'LICENSE'), 'utf8')}`;
  writeFileSync(join(outdir, 'LICENSES.txt'), LIBRARIES.map(licence).join('\n\n'));
}
