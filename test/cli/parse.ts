import { createProgram } from '../../src/cli/program.ts';

/** The arguments of a line for a shell, up to a comment, pipe or redirection. */
function wordsOf(line: string) {
  const words = line.match(/(?:'[^']*'|"[^"]*"|\S)+/g) ?? [];
  const end = words.findIndex((word) => /^(#|\||&|\d?>)/.test(word));
  return words.slice(0, end < 0 ? undefined : end).map((word) => word.replace(/(['"])(.*?)\1/g, '$2'));
}

/** Runs the program with actions that only record what they were given. */
export function parse(args: string | string[]) {
  const program = createProgram();
  let options: unknown;
  let said = '';
  for (const command of [program, ...program.commands]) {
    command.configureOutput({ writeErr: (text) => (said += text), writeOut: (text) => (said += text) });
  }
  for (const command of program.commands) command.action(() => void (options = command.opts()));
  try {
    program.parse(typeof args === 'string' ? wordsOf(args) : args, { from: 'user' });
  } catch {
    return { options: undefined, said };
  }
  return { options, said };
}
