// A project with the tarball, the files of app/ and of docs/bundlers.md, and the tools that only these tests need.
import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { newProject, pinned, shared, tarball, writeFilesOfPage } from './project.ts';
import { thisNode } from './runtimes.ts';

const TOOLS = [
  '@arethetypeswrong/cli@0.18.5',
  'jest@30.5.2',
  'next@16.5.3',
  'publint@0.3.25',
  'react@19.3.1',
  'react-dom@19.3.1',
  'ts-jest@29.4.16',
  // Of the clients, only pg is installed.
  ...pinned('esbuild', 'pg', 'typescript', '@types/node'),
];

export const application = shared(async () => {
  const project = await newProject('application', await thisNode(), [(await tarball()).path, ...TOOLS]);
  cpSync(join(import.meta.dirname, 'app'), project.cwd, { recursive: true });
  writeFilesOfPage(project);
  return project;
});
