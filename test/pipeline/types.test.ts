import { join } from 'node:path';
import ts from 'typescript';
import { expect, test } from 'vitest';

test('row and result types are inferred, and misuse does not compile', () => {
  const path = join(import.meta.dirname, 'types.check.ts');
  const program = ts.createProgram([path], {
    strict: true,
    noEmit: true,
    target: ts.ScriptTarget.ES2023,
    module: ts.ModuleKind.NodeNext,
    lib: ['lib.es2023.d.ts'],
    types: ['node'],
    allowImportingTsExtensions: true,
  });
  const file = program.getSourceFile(path)!;
  const problems = [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map(
    ({ start = 0, messageText }) =>
      `line ${file.getLineAndCharacterOfPosition(start).line + 1}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`,
  );
  expect(problems).toEqual([]);
});
