// A module that asks where it is gets the answer that it got here, so the tasks build the same program.
import { readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { Plugin, TransformOptions } from 'esbuild';

const ASKS = /\bimport\.meta\b|\b__(dirname|filename)\b/;

/** `onAsked` hears of each module that asks. */
export function placesPlugin(options: TransformOptions, onAsked: (path: string) => void): Plugin {
  return {
    name: 'places',
    setup(build) {
      build.onLoad({ filter: /\.[cm]?[jt]s$/, namespace: 'file' }, async ({ path }) => {
        const source = await readFile(path, 'utf8');
        if (!ASKS.test(source)) return undefined;
        onAsked(path);
        const [url, file, folder] = [pathToFileURL(path).href, path, dirname(path)];
        const values = {
          'import.meta.url': url,
          'import.meta.filename': file,
          'import.meta.dirname': folder,
          __filename: file,
          __dirname: folder,
        };
        const { code } = await build.esbuild.transform(source, {
          ...options,
          loader: path.endsWith('ts') ? 'ts' : 'js',
          define: Object.fromEntries(Object.entries(values).map(([name, to]) => [name, JSON.stringify(to)])),
          sourcefile: url,
          sourcemap: 'inline',
        });
        return { contents: code, loader: 'js' };
      });
    },
  };
}
