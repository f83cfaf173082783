// The names, options and help of the commands for a Storm cluster.
import { Option, type Command } from 'commander';
import {
  argOption,
  formatOption,
  jsonOrText,
  nonEmpty,
  onErrorOption,
  pairs,
  positiveInteger,
  repeated,
  wholeNumber,
} from './options.ts';

const topologies = (): Promise<typeof import('./commands/topologies.ts')> =>
  import('./commands/topologies.ts');

export function addCluster(program: Command, examples: (...lines: string[]) => string): void {
  const command = (name: string, summary: string): Command =>
    program
      .command(name)
      .summary(summary)
      .requiredOption(
        '--nimbus <host:port>',
        "the cluster's Nimbus, or several with commas between",
        nonEmpty,
      );
  const onTopology = (name: string, summary: string): Command =>
    command(name, summary).argument('<name>', 'the name of the topology, as `leister list` shows it');
  const delayOption = (): Option =>
    new Option('--delay <seconds>', 'time for the tuples in flight (default: the message timeout)').argParser(
      wholeNumber(0, 86_400),
    );

  command('submit', 'run a pipeline or a topology on a Storm cluster')
    .description('Bundles a program with what it imports, and starts it on an Apache Storm cluster.')
    .argument('<file>', 'a .ts, .mts, .js or .mjs module that exports a pipeline or topology as default')
    .option('--state <url>', 'the shared store, such as postgres://user@host/database', nonEmpty)
    .option('--workers <n>', "Storm's worker processes to run on (default: 1)", wholeNumber(1, 256))
    .option('--tasks <n>', 'tasks for each stage of a pipeline (default: one a worker)', positiveInteger)
    .option('--name <name>', "the topology's name on the cluster (default: the program's)", nonEmpty)
    .option('--wait', 'wait until the pipeline has finished or stopped')
    .addOption(argOption())
    .option('--follow', 'keep going at the end of the input, until killed')
    .addOption(new Option('--drain', 'the input ends here: close every open window').conflicts('follow'))
    .option('--batch-size <rows>', 'the most rows that a batch takes from a partition', positiveInteger)
    .option('--conf <key=value>', 'a setting, read as JSON or else text; may be repeated', pairs(jsonOrText))
    .option('--storm-conf <key=value>', "one of Storm's own settings; may be repeated", pairs(jsonOrText))
    .addOption(onErrorOption())
    .option('--from <savepoint>', 'restore a savepoint first, as new state', nonEmpty)
    .option('--overwrite', 'let --from replace state that exists')
    .option('--reset <name>', 'empty one state or rewind one source first; may be repeated', repeated)
    .option('--no-check', 'take the state without proving the sources and sinks from this machine')
    .option('--retry-dead-letters', 'feed unreadable and error letters through the program again')
    .option(
      '--external <package>',
      'do not upload it: each Supervisor has it installed in its storm.local.dir; may be repeated',
      repeated,
    )
    .addHelpText(
      'after',
      examples(
        'submit word-count.ts --nimbus nimbus1:6627 --state postgres://app@db1/streams --workers 4 --arg input=/mnt/books/book.txt',
      ),
    )
    .action(async (file, options) => (await import('./commands/submit.ts')).submit(file, options));

  command('list', "list a cluster's topologies")
    .description('Lists the topologies on a cluster, each with its status and what it last reported.')
    .addOption(formatOption())
    .addHelpText('after', examples('list --nimbus nimbus1:6627'))
    .action(async (options) => (await topologies()).list(options));

  onTopology('activate', 'let a deactivated topology read again')
    .description('Lets the sources or spouts of a deactivated topology read again.')
    .addHelpText('after', examples('activate word-count --nimbus nimbus1:6627'))
    .action(async (name, options) => (await topologies()).setActive(name, true, options));

  onTopology('deactivate', 'pause a topology on a cluster')
    .description('Stops a topology from reading. What is in flight is finished, and its workers stay.')
    .addHelpText('after', examples('deactivate word-count --nimbus nimbus1:6627'))
    .action(async (name, options) => (await topologies()).setActive(name, false, options));

  onTopology('rebalance', "spread a topology's tasks over workers anew")
    .description("Spreads a topology's tasks over the cluster anew. The number of tasks stays.")
    .option('--workers <n>', 'the new number of workers (default: as before)', wholeNumber(1, 256))
    .addOption(delayOption())
    .addHelpText('after', examples('rebalance word-count --nimbus nimbus1:6627 --workers 8'))
    .action(async (name, options) => (await topologies()).rebalance(name, options));

  onTopology('kill', 'remove a topology from a cluster')
    .description('Ends a topology and waits until its name is free. Its state is kept.')
    .addOption(delayOption())
    .addHelpText('after', examples('kill word-count --nimbus nimbus1:6627 --delay 0'))
    .action(async (name, options) => (await topologies()).kill(name, options));
}
