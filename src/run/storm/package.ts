// From a user's file and options to all that is sent to Nimbus. What cannot work on a cluster is refused here.
import { existsSync, realpathSync } from 'node:fs';
import { basename, extname, isAbsolute, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { isLeisterError, refuse } from '../../base/errors.ts';
import { isGlob, scan } from '../../connectors/files/scan.ts';
import { isTopology } from '../../core/topology.ts';
import { bundle, type Bundle } from '../../hosts/storm/jar/bundle.ts';
import { jarOf } from '../../hosts/storm/jar/jar.ts';
import { withFileUses, type FileUse } from '../../io/file-uses.ts';
import { isPipeline, planOf } from '../../pipeline/planner.ts';
import { loadModule } from '../load-module.ts';
import { readStormYaml } from '../topology/load-topology.ts';
import { planSubmission, type Submission, type SubmitOptions } from './submission.ts';

export interface PackageOptions extends Omit<SubmitOptions, 'defaultName'> {
  readonly name?: string;
  readonly external?: readonly string[];
}

export interface Checked extends Submission {
  readonly isPipeline: boolean;
  /** Bundles the program. The notices say what the Supervisors must have. */
  pack(): Promise<{ jar: Uint8Array; notices: string[] }>;
}

const TOPOLOGY_OPTIONS = ['conf', 'workers', 'state', 'reset', 'follow', 'stormConf'];
/** Storm makes keys and folder names of it. */
const NAME = /^\w[\w-]{0,199}$/;

export async function checkProgram(file: string, given: PackageOptions): Promise<Checked> {
  const { name, external = [], ...options } = given;
  const store = storeOf(options.state);
  if (name !== undefined) checkName(name);
  const [{ program, plan }, allUses] = await withFileUses(async () => {
    const program = await loadModule(pathToFileURL(file));
    if (isTopology(program)) return { program };
    if (isPipeline(program)) return { program, plan: planOf(program, { args: options.args ?? {} }) };
    refuse('BAD_MODULE', `${file} has neither a pipeline nor a topology as its default export.`);
  });
  const pushed = plan?.sources.find(({ source }) => source.kind === 'push');
  if (pushed) {
    refuse(
      'USAGE',
      `The source "${pushed.name}" is a pushSource, which takes rows from its own process, and on a cluster ` +
        'nothing would push any. Write the rows to Kafka or a Redis stream, and read them from there.',
    );
  }
  const uses = allUses.filter(({ scheme }) => scheme === undefined);
  uses.forEach(checkPath);

  let conf = { ...options.conf, ...(name !== undefined && { 'topology.name': name }) };
  if (isTopology(program)) {
    checkTopologyOptions(options);
    const defaults = Object.entries(await readStormYaml()).filter(([key]) => !(key in program.config));
    conf = { ...Object.fromEntries(defaults), ...conf };
  }
  const defaultName = basename(file, extname(file));
  const submission = planSubmission(program, { ...options, conf, defaultName });
  checkName(submission.topology.name);
  return {
    ...submission,
    isPipeline: plan !== undefined,
    async pack() {
      const locksFiles = uses.some(({ connector, writes }) => writes && connector !== 'writeFiles');
      const usesS3 = allUses.some(({ scheme }) => scheme === 's3');
      const bundled = await bundle({ program: realpathSync(file), store, locksFiles, usesS3, external });
      const jar = jarOf([...bundled.files, ...Object.entries(submission.files)]);
      return { jar, notices: noticesOf(uses, bundled) };
    },
  };
}

function storeOf(state: string | undefined): string | undefined {
  if (state === undefined) return undefined;
  if (/^postgres(ql)?:\/\//i.test(state)) return 'postgres';
  // The value is not repeated: a mistyped URL may hold a password.
  return refuse(
    'USAGE',
    "--state must be a postgres:// URL: a cluster's tasks cannot share a SQLite file, and Redis is not supported there. " +
      'To carry other state over, write a copy with "leister savepoint" and give that as --from.',
  );
}

function checkName(name: string): void {
  if (NAME.test(name)) return;
  refuse(
    'USAGE',
    `"${name}" cannot name a topology on Storm. Give --name with up to 200 of A-Z, a-z, 0-9, "_" and "-".`,
  );
}

function checkPath({ connector, path }: FileUse): void {
  if (typeof path === 'string' && isAbsolute(path)) return;
  if (path === '-')
    refuse('USAGE', `${connector} is given "-", but a cluster has no standard input. Give an absolute path.`);
  const example = typeof path === 'string' && /^[^~]/.test(path) ? `, such as ${resolve(path)}` : '';
  refuse(
    'USAGE',
    `${connector} is given the relative path ${JSON.stringify(path)}, but on a cluster each task runs in a folder ` +
      `of Storm's. Give an absolute path that every Supervisor can reach${example}.`,
  );
}

function checkTopologyOptions(options: SubmitOptions): void {
  const [unfit] =
    Object.entries(options).find(([key, value]) => value !== undefined && !TOPOLOGY_OPTIONS.includes(key)) ??
    [];
  if (unfit === undefined) return;
  const flag = unfit === 'args' ? 'arg' : unfit.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  refuse('USAGE', `--${flag} is for pipelines, and this file holds a topology.`);
}

/** No refusal, since the Supervisors may see other files. But under --follow, only a worker's log would tell. */
function inputWarnings(path: string): string[] {
  let problem;
  try {
    if (scan(path).paths.some((one) => existsSync(one))) return [];
    problem = isGlob(path) ? `No file matches ${path}.` : `${path} does not exist.`;
  } catch (error) {
    if (!isLeisterError(error)) throw error;
    problem = error.message;
  }
  return [`WARNING: An input cannot be read from this machine, so check it on the Supervisors. ${problem}`];
}

function noticesOf(uses: readonly FileUse[], { native, placed }: Bundle): string[] {
  const paths = [...new Set(uses.map(({ path }) => path as string))];
  const inputs = new Set(uses.filter(({ writes }) => !writes).map(({ path }) => path as string));
  const node = `Node ${process.versions.node.split('.')[0]} on ${process.platform} ${process.arch}`;
  return [
    ...(paths.length > 0 ? [`Every Supervisor must see the same files at ${paths.join(' and ')}.`] : []),
    ...[...inputs].flatMap(inputWarnings),
    ...native.map(
      (name) =>
        `The jar holds ${name} as it was built for ${node}. If the Supervisors differ, see --external.`,
    ),
    ...placed.map(
      (path) =>
        `${path} asks for its own path. It gets the same answer on the cluster, but no file beside it is uploaded.`,
    ),
  ];
}
