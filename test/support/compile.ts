import { join } from 'node:path';
import ts from 'typescript';
import { root } from './files.ts';

const programOf = (paths: string[], options: ts.CompilerOptions) =>
  ts.createProgram(paths, {
    strict: true,
    target: ts.ScriptTarget.ES2023,
    module: ts.ModuleKind.NodeNext,
    lib: ['lib.es2023.d.ts'],
    types: ['node'],
    typeRoots: [join(root, 'node_modules/@types')],
    allowImportingTsExtensions: true,
    ...options,
  });

/** The .d.ts that a file compiles to. */
export function declarationsOf(path: string) {
  let declarations = '';
  const program = programOf([path], { declaration: true, emitDeclarationOnly: true, rootDir: root });
  program.emit(program.getSourceFile(path), (_, text) => (declarations = text));
  return declarations;
}

/** What a strict compiler finds wrong in these files, leaving aside the files that they import. */
export function problemsIn(paths: string[]) {
  const program = programOf(paths, { noEmit: true });
  return paths.flatMap((path) => {
    const file = program.getSourceFile(path)!;
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map(
      ({ start = 0, messageText }) =>
        `${path}:${file.getLineAndCharacterOfPosition(start).line + 1}: ${ts.flattenDiagnosticMessageText(messageText, ' ')}`,
    );
  });
}
