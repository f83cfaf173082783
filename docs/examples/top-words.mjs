// What `npm start` runs: `leister run` of the word count, then `leister query` for the top words.
// `npm start -- FILE` counts your own file. Each file has its own state, so a second run resumes.
import { spawn } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { basename, join, resolve } from 'node:path';

const root = join(import.meta.dirname, '..', '..');
const [file, ...extra] = process.argv.slice(2);
if (extra.length > 0 || file?.startsWith('-')) {
  console.error(`Usage: npm start [-- FILE]\nFor several files, quote a pattern: npm start -- 'logs/*.log'`);
  process.exit(file === '--help' ? 0 : 2);
}

// npm moves to the package's folder, and leaves the one that you were in as INIT_CWD.
const input = file ? resolve(process.env.INIT_CWD ?? '.', file) : join(root, 'LICENSE');
const name = basename(input).replace(/\W+/g, '-').slice(0, 40);
const hash = createHash('sha256').update(input).digest('hex').slice(0, 8);
const state = join('state', file ? `words-${name}-${hash}.db` : 'words.db');

async function leister(...args) {
  const command = [join(root, 'dist', 'bin.js'), ...args, '--state', state];
  const child = spawn(process.execPath, command, { stdio: 'inherit' });
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => child.kill(signal));
  const [code] = await once(child, 'exit');
  // After Ctrl-C the counts are of a part of the file, so they are not shown.
  if (code !== 0 || child.killed) process.exit(code ?? 1);
}

await leister('run', join(import.meta.dirname, 'word-count.ts'), '--arg', `input=${input}`);
console.log(`\nThe most frequent words in ${file ?? 'LICENSE'}:\n`);
await leister('query', 'counts', '--top', '10', '--format', 'table');
console.error(
  `\nRun it again and it resumes, counting only lines that were added.` +
    (file ? '' : '\nTo count your own file: npm start -- FILE'),
);
