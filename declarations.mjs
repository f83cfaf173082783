// Keeps of the compiler's declarations those that the entry points lead to, so that no internal type is shipped.
import fs from 'node:fs';
import { dirname, join, relative } from 'node:path';
import ts from 'typescript';

/** Stands for all that a file exports. */
const ALL = '*';

/** Writes to the folder `to` what `entries`, which are files of the folder `from`, need. */
export function keepPublic(from, to, entries) {
  const files = new Map();

  function need(path, name) {
    if (!files.has(path)) {
      const source = ts.createSourceFile(path, fs.readFileSync(path, 'utf8'), ts.ScriptTarget.Latest, true);
      files.set(path, { parts: source.statements.flatMap(partsOf), asked: new Set(), kept: new Set() });
    }
    const { parts, asked, kept } = files.get(path);
    if (asked.has(name)) return;
    asked.add(name);
    for (const part of parts) {
      const passesOn = part.name === ALL;
      if (!passesOn && (name === ALL ? !part.text.startsWith('export') : part.name !== name)) continue;
      kept.add(part);
      for (const [module, used] of part.uses) {
        if (module === undefined) need(path, used);
        else if (module.startsWith('.'))
          need(join(dirname(path), module.replace(/\.ts$/, '.d.ts')), passesOn ? name : used);
      }
    }
  }

  for (const entry of entries) need(join(from, entry), ALL);
  for (const path of fs.readdirSync(to, { recursive: true }))
    if (path.endsWith('.d.ts') && !path.startsWith('.')) fs.rmSync(join(to, path));
  for (const [path, { parts, kept }] of files) {
    const texts = parts.filter((part) => kept.has(part)).map(({ comment = '', text }) => comment + text);
    // Without the last line, a declaration file exports all that it declares.
    fs.writeFileSync(join(to, relative(from, path)), [...texts, 'export {};\n'].join('\n'));
  }
}

/** One for each name that a statement brings. Its `uses` are pairs of a module, or none for its own, and a name. */
function partsOf(statement) {
  const text = statement.getText();
  if (!ts.isImportDeclaration(statement) && !ts.isExportDeclaration(statement)) {
    const comment = statement.jsDoc ? `${statement.jsDoc.at(-1).getText()}\n` : '';
    const declared = statement.declarationList?.declarations ?? [statement];
    return declared.map(({ name }) => ({ name: name.text, comment, text, uses: usesOf(statement) }));
  }
  const { importClause, exportClause, moduleSpecifier } = statement;
  const module = moduleSpecifier?.text;
  const list = importClause?.namedBindings ?? exportClause;
  if (!list?.elements)
    return [{ name: (list ?? importClause)?.name.text ?? ALL, text, uses: [[module, ALL]] }];
  return list.elements.map((element) => ({
    name: element.name.text,
    text: text.replace(/\{[^]*\}/, () => `{ ${element.getText()} }`),
    uses: [[module, (element.propertyName ?? element.name).text]],
  }));
}

function usesOf(node, found = []) {
  if (ts.isImportTypeNode(node))
    found.push([node.argument.literal.text, node.qualifier?.getText().split('.')[0] ?? ALL]);
  else if (ts.isIdentifier(node) && node.parent.name !== node) found.push([undefined, node.text]);
  ts.forEachChild(node, (child) => void usesOf(child, found));
  return found;
}
