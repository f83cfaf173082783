// Makes functions from text. Nothing of the input may go into that text but as a number, or through `keyOf`.

/** Where a row's values go: 3 stands for the variable `v3`. */
export type Outline =
  number | readonly Outline[] | { readonly fields: readonly (readonly [string, Outline])[] };

let compiled = 0;

/** `code` is a function that may use the names in `scope`. Gives `undefined` where code generation is forbidden. */
export function compile<F>(code: string, scope: Record<string, unknown>): F | undefined {
  // V8 optimises less if two functions have the same text, or if what they use is not constant.
  const body = `'use strict';/*${compiled++}*/const{${Object.keys(scope).join()}}=scope;return ${code}`;
  try {
    return new Function('scope', body)(scope) as F;
  } catch (error) {
    if (error instanceof EvalError) return undefined;
    throw error;
  }
}

/** Code that builds a row. */
export function literalOf(outline: Outline): string {
  if (typeof outline === 'number') return `v${outline}`;
  if (!('fields' in outline)) return `[${outline.map(literalOf).join()}]`;
  return `{${outline.fields.map(([name, inner]) => `${keyOf(name)}:${literalOf(inner)}`).join()}}`;
}

/** Each character of a name is written as its number, so none can mean anything in code. */
function keyOf(name: string): string {
  const key = `"${name.replace(/[^]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`)}"`;
  // Without brackets, this one would set the prototype.
  return name === '__proto__' ? `[${key}]` : key;
}
