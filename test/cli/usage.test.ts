import { expect, test } from 'vitest';
import { createProgram } from '../../src/cli/program.ts';
import { leister } from '../support/cli.ts';
import { parse } from './parse.ts';

test.each(createProgram().commands.map((command) => command.name()))(
  'the help of %s has examples that parse',
  (name) => {
    const examples = parse([name, '--help']).said.match(/(?<=^ {2}leister ).*/gm) ?? [];
    expect(examples.length).toBeGreaterThan(0);
    for (const example of examples) expect(parse(example)).toEqual({ options: expect.anything(), said: '' });
  },
);

test('every command, argument and option is described', () => {
  for (const command of createProgram().commands) {
    const parts = [...command.registeredArguments, ...command.options].map((part) => part.description);
    expect([command.summary(), command.description(), ...parts], command.name()).not.toContain('');
  }
});

test('--conf values are typed, and --arg values stay text', () => {
  const conf = ['a=1.5', 'b=true', 'c=null', 'd=text', 'e="7"', 'f=[1]', 'g='].flatMap((pair) => [
    '--conf',
    pair,
  ]);
  expect(parse(['run', 'a.ts', ...conf, '--arg', 'n=007', '--arg', 'q=a=b']).options).toEqual({
    conf: { a: 1.5, b: true, c: null, d: 'text', e: '7', f: [1], g: '' },
    arg: { n: '007', q: 'a=b' },
  });
});

test.each([
  ['--workers', '0'],
  ['--workers', '1.5'],
  ['--batch-size', 'many'],
  ['--arg', 'input'],
  ['--arg', '=x'],
  ['--state', ''],
  ['--on-error', 'ignore'],
  ['--format', 'xml'],
  ['--drain', '--follow'],
])('run refuses %s %j', (flag, value) => {
  expect(parse(['run', 'a.ts', flag, value])).toEqual({
    options: undefined,
    said: expect.stringContaining(flag),
  });
});

test.each([
  [['run', 'a.ts', '--folow'], 2, /unknown option '--folow'[^]*--follow/],
  [['run', 'a.ts', '--conf', 'topology.wokers=2'], 2, /In --conf, .*"topology.workers"/],
  [['stats'], 2, /unknown command[^]*status/],
  [[], 2, /Usage: leister/],
  [['--version'], 0, /^\d+\.\d+\.\d+\n$/],
])('leister %j exits with %i', async (args, code, message) => {
  const result = await leister(args);
  expect(result.code).toBe(code);
  expect(code === 0 ? result.stdout : result.stderr).toMatch(message);
});
