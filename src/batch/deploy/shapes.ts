// Compares the shape of each name with the one that is stored.
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import type { Form, Operator } from '../../contracts/operator.ts';
import type { Declared } from '../../contracts/store.ts';
import { PART, plainDetail } from '../../contracts/stored.ts';
import { tableInputsOf } from '../table-inputs.ts';
import type { Deploy } from './deploy.ts';
import { rebuildFlag } from './rebuild-scope.ts';

/** How a kept state's entries are stored. */
export function formOf(operator: Operator, saved: Declared | undefined): Form {
  return (saved && operator.forms?.get(saved.detail)) ?? operator.ttl?.clock ?? 'bare';
}

/** The two sides of the first difference that makes a saved name unusable. */
export function conflict(
  saved: Declared,
  wanted: Declared,
  forms?: Operator['forms'],
): [string, string] | undefined {
  const isSameDetail = saved.detail === wanted.detail || forms?.has(saved.detail);
  if (saved.kind !== wanted.kind || !isSameDetail || !saved.fields !== !wanted.fields) {
    return [`${saved.kind} ${plainDetail(saved.detail)}`, `${wanted.kind} ${plainDetail(wanted.detail)}`];
  }
  for (const [field, type] of Object.entries(wanted.fields ?? {})) {
    const before = Object.hasOwn(saved.fields!, field) ? saved.fields![field] : type;
    if (before !== type) return [`{ ${field}: ${before} }`, `{ ${field}: ${type} }`];
  }
  return undefined;
}

/** What the catalog is to say of a name that the program has. */
export function declarationOf(
  { wiring, kept, head, reset, rebuilt, states }: Deploy,
  entry: Declared,
  notices: string[],
): Declared {
  const { name, fields } = entry;
  const before = kept.get(name);
  const operator = states.find((state) => state.name === name)?.operator;
  if (!before) {
    const start =
      { source: 'is read from its start', sink: 'gets rows from now on' }[entry.kind] ?? 'starts empty';
    // An operator over tables says for itself how it starts.
    const isSilent = entry.kind === PART || rebuilt.includes(name) || tableInputsOf(wiring, name).length > 0;
    const hint =
      operator && !operator.takesChanges
        ? ` To count the earlier rows too, add ${rebuildFlag(head.progress, name)}.`
        : '';
    if (head.txid > 0 && !reset.includes(name) && !isSilent)
      notices.push(`"${name}" is new, and ${start}.${hint}`);
    return entry;
  }
  const sides = conflict(before, entry, operator?.forms);
  if (sides) {
    refuse(
      'STATE_SHAPE_CHANGED',
      `Cannot resume "${name}": it was saved as ${sides[0]}, but the pipeline now asks for ${sides[1]}. ` +
        `Change it back, give it a new name, or run with ${option({ reset: [name] })} to discard what was saved.` +
        (operator
          ? ` To compute it again from its input, run with ${rebuildFlag(head.progress, name)}.`
          : ''),
    );
  }
  const { detail } =
    operator?.stamped && formOf(operator, before) !== 'bare' ? operator.stamped.shape : entry;
  if (!fields) return { ...entry, detail };
  const all = { ...before.fields, ...fields };
  for (const field of Object.keys(all)) {
    if (!Object.hasOwn(before.fields!, field))
      notices.push(`The field "${field}" of "${name}" is new, and starts empty.`);
    if (!Object.hasOwn(fields, field))
      notices.push(`The field "${field}" of "${name}" is no longer used. It is kept.`);
  }
  return { ...entry, detail, fields: all };
}
