// Every command's name, options and help. The code of a command is imported only when it runs.
import { createRequire } from 'node:module';
import { Command, Option } from 'commander';
import { HOME } from '../base/home.ts';
import { LETTER_REASONS } from '../contracts/store.ts';
import { addCluster } from './cluster-program.ts';
import {
  argOption,
  formatOption,
  jsonOrText,
  logFormatOption,
  nonEmpty,
  once,
  onErrorOption,
  pairs,
  port,
  positiveInteger,
  repeated,
  wholeNumber,
} from './options.ts';
import { printableLines } from './output.ts';

const examples = (...lines: string[]): string =>
  `\nExample${lines.length > 1 ? 's' : ''}:\n${lines.map((line) => `  leister ${line}`).join('\n')}`;

const HOST_HELP = 'where the dashboard listens (default: 127.0.0.1); others need LEISTER_UI_TOKEN';

export function createProgram(): Command {
  const { version } = createRequire(HOME!)('../package.json') as { version: string };
  const program = new Command('leister')
    .description('Runs stream pipelines whose state and outputs survive any crash exactly once.')
    .version(version)
    .exitOverride()
    .configureOutput({ outputError: (text, write) => write(printableLines(text.replace(/^error/, 'Error'))) })
    .showHelpAfterError('Add --help to see the options and an example.')
    .addHelpText('after', examples('run word-count.ts --arg input=book.txt', 'query counts --top 10'))
    .addHelpText('after', '\nExit codes: 0 done, 1 failed, 2 wrong usage.');
  addInit(program);
  addRun(program);
  addPlan(program);
  addReading(program);
  addUi(program);
  addVerify(program);
  addCluster(program, examples);
  return program;
}

function addInit(program: Command): void {
  program
    .command('init')
    .summary('write a starter pipeline')
    .description('Writes a starter pipeline, its input and its recovery test. It never overwrites a file.')
    .argument('[folder]', 'where to write them', nonEmpty, '.')
    .addHelpText('after', examples('init', 'init starter'))
    .action(async (folder) => (await import('./commands/init.ts')).init(folder));
}

function withRunOptions(command: Command): Command {
  return command
    .argument('<file>', 'a .ts, .mts, .js or .mjs module that exports a pipeline or topology as default')
    .addOption(argOption())
    .option(
      '--state <path>',
      'the checkpoint file, or a postgres, redis, hbase or zookeeper URL (default: state/<pipeline name>.db)',
      nonEmpty,
    )
    .option('--follow', 'keep going at the end of the input, until Ctrl-C')
    .addOption(new Option('--drain', 'the input ends here: close every open window').conflicts('follow'))
    .option('--workers <n>', 'threads to run on (default: 1)', positiveInteger)
    .option('--batch-size <rows>', 'the most rows that a batch takes from a partition', positiveInteger)
    .option('--conf <key=value>', 'a setting, read as JSON or else text; may be repeated', pairs(jsonOrText))
    .addOption(onErrorOption())
    .option('--from <savepoint>', 'restore a savepoint first, as new state', nonEmpty)
    .option('--overwrite', 'let --from replace state that exists')
    .option('--reset <name>', 'empty one state or rewind one source first; may be repeated', repeated)
    .option('--rename <old=new>', "keep a name's data under another, once; may be repeated", pairs(nonEmpty))
    .option(
      '--rebuild <name[@tag]>',
      'compute a name from the start of its input, once; may be repeated',
      repeated,
    )
    .option('--standby', 'wait while another run has the state, and take over when it ends or dies')
    .option('--retry-dead-letters', 'feed unreadable and error letters through the program again')
    .option('--ui <port>', 'serve the dashboard, its API and /metrics during the run', port)
    .option('--ui-host <address>', HOST_HELP, nonEmpty)
    .addOption(logFormatOption());
}

function addPlan(program: Command): void {
  withRunOptions(program.command('plan'))
    .summary('say what a run would do, and change nothing')
    .description(
      'Compares the program with the stored state and checks its sources and sinks, also beside a live run. It takes ' +
        'the options of run, and exits with 1 if that run would be refused.',
    )
    .addOption(formatOption('print the answer as data'))
    .addHelpText(
      'after',
      examples('plan orders.ts', 'plan orders.ts --rename totals=revenue --rebuild by-country'),
    )
    .action(async (file, options) => (await import('./commands/plan.ts')).plan(file, options));
}

function addRun(program: Command): void {
  withRunOptions(program.command('run'))
    .summary('run a pipeline or a topology')
    .description('Resumes from the last checkpoint, processes what the sources hold, and exits.')
    .addOption(formatOption('also print the closing summary on stdout, as data'))
    .addHelpText(
      'after',
      examples(
        'run word-count.ts --arg input=book.txt',
        `run word-count.ts --arg 'input=logs/*.log' --follow --workers 2 --ui 8080`,
        'run word-count.ts --arg input=book.txt --from monday.db --state restored.db',
      ),
    )
    .action(async (file, options) => (await import('./commands/run.ts')).run(file, options));
}

function addReading(program: Command): void {
  const reading = (name: string, summary: string): Command =>
    program
      .command(name)
      .summary(summary)
      .option(
        '--state <path>',
        'the checkpoint file, or a postgres, redis, hbase or zookeeper URL (default: the only .db file in state/)',
        nonEmpty,
      )
      .addOption(formatOption());

  reading('query', 'print the keys and values of a state')
    .description('Prints the committed keys and values of a state, or its open windows.')
    .argument('<name>', 'the name that the pipeline gave the state')
    .argument('[key]', 'only this key, read as text or, if there is no such key, as JSON')
    .option('--top <n>', 'only the n highest values, highest first', positiveInteger)
    .option(
      '--prefix <start>',
      'only the keys that start with this text, or with the elements of this JSON array',
    )
    .option('--json-key', 'read the key or prefix as JSON only: 1 is the number, "1" the text')
    .addHelpText(
      'after',
      examples('query counts --top 10', 'query counts whale', 'query counts --format csv > counts.csv'),
    )
    .action(async (name, key, options) => (await import('./commands/query.ts')).query(name, key, options));

  reading('status', 'show how far a pipeline has come')
    .description('Shows the last commit, and where each state, source and sink stands.')
    .addHelpText('after', examples('status --state state/word-count.db'))
    .action(async (options) => (await import('./commands/status.ts')).status(options));

  reading('checkpoints', 'list recent commits')
    .description('Lists recent txids, newest first, with their time, rows, watermark and positions.')
    .option('--limit <n>', 'how many to list', positiveInteger, 20)
    .addHelpText('after', examples('checkpoints --limit 5'))
    .action(async (options) => (await import('./commands/checkpoints.ts')).checkpoints(options));

  reading('dead-letters', 'list or purge the rows that were set aside')
    .description('Lists the rows that were set aside, oldest first, with their origin and cause.')
    .addOption(new Option('--reason <reason>', 'only letters with this reason').choices(LETTER_REASONS))
    .option('--source <name>', 'only letters of this source', once)
    .option('--step <step>', 'only letters of this step, as --counts names it', once)
    .option('--search <text>', 'only letters with this text in their origin, cause or row, in any case', once)
    .option('--up-to <id>', 'only letters up to and including this id', positiveInteger)
    .option('--counts', 'count the letters by reason, source and step instead of listing them')
    .option('--purge', 'delete the selected letters for good instead of listing them')
    .addHelpText(
      'after',
      examples(
        'dead-letters --counts',
        'dead-letters --reason error --search timeout',
        'dead-letters --purge --up-to 120',
      ),
    )
    .action(async (options) => (await import('./commands/dead-letters.ts')).deadLetters(options));

  reading('check', 'read the whole state, and name what is damaged')
    .description('Reads every stored byte against its checksum, and exits with 1 if anything is damaged.')
    .addHelpText('after', examples('check', 'check --state backups/monday.db'))
    .action(async (options) => (await import('./commands/check.ts')).check(options));

  reading('savepoint', 'copy the state, also while the pipeline runs')
    .description('Writes a consistent copy of the last commit, from which `leister run --from` resumes.')
    .argument('<path>', 'the file to write; it must not exist', nonEmpty)
    .addHelpText('after', examples('savepoint backups/monday.db'))
    .action(async (path, options) => (await import('./commands/savepoint.ts')).savepoint(path, options));
}

function addUi(program: Command): void {
  program
    .command('ui')
    .summary('serve the dashboard for saved state')
    .description(
      'Serves the dashboard, its API and /metrics for a pipeline that is stopped or runs elsewhere.',
    )
    .option('--state <path|url>', 'the state to show (default: the only .db file in state/)', nonEmpty)
    .option('--port <port>', 'the port to listen on, or 0 for any that is free', port, 8080)
    .option('--host <address>', HOST_HELP, nonEmpty)
    .addOption(logFormatOption())
    .addHelpText('after', examples('ui --state state/word-count.db --port 9000'))
    .action(async (options) => (await import('./commands/ui.ts')).ui(options));
}

function addVerify(program: Command): void {
  program
    .command('verify')
    .summary('try a pipeline under simulated crashes')
    .description(
      'Runs a sample of the real input under many fault schedules. Touches neither state nor sinks.',
    )
    .argument('<file>', 'a .ts, .mts, .js or .mjs module that exports a pipeline as default')
    .addOption(argOption())
    .option('--runs <n>', 'how many fault schedules to try', positiveInteger, 100)
    .option('--seed <n>', 'replay the schedules of an earlier run', wholeNumber(0, 2 ** 31 - 1))
    .option('--sample <rows>', 'rows to take from the start of each source', positiveInteger, 200)
    .addOption(onErrorOption())
    .addOption(formatOption())
    .addHelpText('after', examples('verify word-count.ts --arg input=book.txt --runs 500'))
    .action(async (file, options) => (await import('./commands/verify.ts')).verify(file, options));
}
