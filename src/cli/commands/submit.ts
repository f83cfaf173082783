import { isLeisterError, LeisterError, refuse } from '../../base/errors.ts';
import { isLoopback, parseAddresses, type Address } from '../../hosts/storm/nimbus/address.ts';
import type { Cluster, Nimbus } from '../../hosts/storm/nimbus/nimbus.ts';
import { checkProgram, type Checked, type PackageOptions } from '../../run/storm/package.ts';
import { checkConf } from '../conf.ts';
import { commandLine, sayIfShort, waitOnNimbus, withNimbus, type NimbusOptions } from '../nimbus.ts';
import { say } from '../output.ts';
import { plural } from '../words.ts';

interface Options extends NimbusOptions, Omit<PackageOptions, 'args'> {
  readonly arg?: Record<string, string>;
  readonly wait?: boolean;
  readonly check?: boolean;
}

export async function submit(file: string, given: Options): Promise<void> {
  const { nimbus: addresses, arg, wait, check, ...options } = given;
  const seeds = parseAddresses(addresses);
  checkConf(options.conf);
  const checked = await checkProgram(file, { ...options, args: arg });
  if (wait && !checked.isPipeline)
    refuse('USAGE', '--wait is for pipelines. A topology runs until it is killed.');
  const { jar, notices } = await checked.pack();
  const { name, conf } = checked.topology;
  const workers = conf['topology.workers'] as number;

  const location = await withNimbus(given, async (nimbus) => {
    const cluster = await nimbus.cluster();
    checkNameIsFree(name, cluster, given);
    [...notices, ...stateNotices(options.state, seeds)].forEach(say);
    sayIfShort(workers, cluster.freeSlots);
    const uploaded = await nimbus.upload(jar);
    await checked.takeState(say, { check });
    await start(checked, uploaded, nimbus, given);
    return nimbus.address;
  });
  say(`Submitted "${name}" to ${location}, for ${plural(workers, 'worker')}.`);
  if (wait) await waitForEnd(name, given);
  else say(`To see how it is doing: ${commandLine(['list'], given)}`);
}

function checkNameIsFree(name: string, { topologies }: Cluster, options: NimbusOptions): void {
  const taken = topologies.find((one) => one.name === name);
  if (!taken) return;
  refuse(
    'NAME_TAKEN',
    taken.status === 'killed'
      ? `The topology "${name}" is still being killed. Submit again when it has left the list.`
      : `A topology named "${name}" is already on the cluster. Choose another --name, or end it first: ` +
          commandLine(['kill', name], options),
  );
}

/** The tasks get the state's URL and nothing else of this machine. */
function stateNotices(state: string | undefined, seeds: readonly Address[]): string[] {
  if (state === undefined || !URL.canParse(state)) return [];
  const { hostname, password, protocol, searchParams } = new URL(state);
  const notices = [];
  if ((hostname === '' || isLoopback(hostname)) && !seeds.some(({ host }) => isLoopback(host))) {
    notices.push('WARNING: --state names this machine, and to each task that will mean its own Supervisor.');
  }
  if (
    protocol.startsWith('postgres') &&
    !password &&
    !searchParams.has('password') &&
    process.env['PGPASSWORD']
  ) {
    notices.push('PGPASSWORD is not uploaded. The Supervisors need it in their own environment.');
  }
  return notices;
}

async function start(checked: Checked, location: string, nimbus: Nimbus, options: Options): Promise<void> {
  try {
    await nimbus.submit(checked.topology, location);
  } catch (cause) {
    if (!isLeisterError(cause)) throw cause;
    const done = [options.from !== undefined && '--from', options.reset && '--reset'].filter(Boolean);
    const lines = [
      cause.message,
      cause.code === 'UNREACHABLE' &&
        `It may have started all the same. See: ${commandLine(['list'], options)}`,
      options.state !== undefined && 'The state was already taken over, which stops any other run on it.',
      done.length > 0 && `Leave out ${done.join(' and ')} next time: that is done.`,
    ];
    throw new LeisterError(cause.code, lines.filter(Boolean).join('\n'), { cause });
  }
}

async function waitForEnd(name: string, options: NimbusOptions): Promise<void> {
  let told: string | undefined;
  let id: string | undefined;
  const end = await waitOnNimbus(options, async (nimbus) => {
    const found = (await nimbus.cluster()).topologies.find((one) => one.name === name);
    id ??= found?.id;
    if (!found || found.id !== id) refuse('NO_TOPOLOGY', `"${name}" was killed before it had finished.`);
    const report = await nimbus.lastReport(id);
    if (report?.kind !== 'error') return report;
    if (report.message !== told) say(`${report.component} reports: ${(told = report.message)}`);
    return undefined;
  });
  const free = `It keeps its workers until: ${commandLine(['kill', name], options)}`;
  if (end.kind === 'stopped') refuse('STOPPED', `"${name}" has stopped. ${end.message}\n${free}`);
  say(`"${name}" has finished. ${end.message}\n${free}`);
}
