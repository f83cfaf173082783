// Puts a row together from its columns, by the levels that say where lists and nulls are.
import type { SchemaTree } from 'hyparquet';
import { preview } from '../../../base/errors.ts';
import { offerNearest } from '../../../base/nearest.ts';
import type { Declared } from './columns.ts';
import type { Convert, Cursor } from './cursor.ts';
import { demand, unsupported } from './faults.ts';
import type { Leaf } from './pages.ts';
import { type Remarks, scalarOf, unknownType } from './scalars.ts';

/** A column to read: as the file has it, or as it is declared. */
export type Wanted = Declared | { readonly name: string; readonly type?: undefined };

export interface Assembly extends Remarks {
  cursorOf(node: SchemaTree, leaf: Leaf): Cursor;
  /** Counts a value of so many bytes, and says whether the row has room for it. */
  admit(bytes: number): boolean;
}

/** Gives a field's next value, and moves all of its cursors past it. */
type Read = () => unknown;

interface Field {
  readonly read: Read;
  readonly cursors: readonly Cursor[];
}

/** How many optional or repeated fields, and how many repeated ones, lead to a place in the schema. */
interface Depth {
  readonly definition: number;
  readonly repetition: number;
}

type Build = (depth: Depth) => Field;

const NESTING_MAX = 100;
const TOP: Depth = { definition: 0, repetition: 0 };

export function rowOf(root: SchemaTree, wanted: readonly Wanted[] | undefined, assembly: Assembly): Read {
  if (!wanted) return structOf(root, TOP, assembly).read;
  const fields = wanted.map((column) => {
    const [node, twin] = root.children.filter(({ element }) => element.name === column.name);
    if (twin) refuseTwins(twin);
    if (node) return column.type ? declaredOf(node, column, assembly) : fieldOf(node, TOP, assembly);
    const names = root.children.map(({ element }) => element.name);
    return unsupported(`it has no column "${column.name}". ${offerNearest(column.name, names)}`);
  });
  return objectOf(
    wanted.map(({ name }) => name),
    fields,
  ).read;
}

function declaredOf(node: SchemaTree, { name, type, isNullable }: Declared, assembly: Assembly): Field {
  const isSingle = node.children.length === 0 && node.element.repetition_type !== 'REPEATED';
  const scalar = isSingle ? scalarOf(node.element, name, assembly) : undefined;
  const convert = scalar?.[type];
  if (!convert) {
    const fitting = Object.keys(scalar ?? {}).filter((key) => key !== 'kind' && key !== 'own');
    unsupported(
      `its column "${name}" holds ${scalar?.kind ?? 'nested values'}, which are not read as '${type}'. ` +
        (fitting.length > 0 ? `Declare it as '${fitting[0]}'.` : 'Give "columns" as a list of names.'),
    );
  }
  const { read, cursors } = placed(node, TOP, assembly, (depth) => leafOf(node, depth, convert, assembly));
  if (isNullable) return { read, cursors };
  const cause = `The column "${name}" is null. If it may be, declare it as '${type}?'.`;
  return { cursors, read: () => read() ?? (assembly.reject(cause), null) };
}

const fieldOf = (node: SchemaTree, depth: Depth, assembly: Assembly): Field =>
  placed(node, depth, assembly, (inner) => valueOf(node, inner, assembly));

/** Reads a node as often as it occurs: once, perhaps, or as a list. `build` reads one occurrence. */
function placed(node: SchemaTree, depth: Depth, assembly: Assembly, build: Build): Field {
  const { repetition_type: occurs } = node.element;
  if (node.path.length > NESTING_MAX)
    unsupported(
      `its column "${node.path[0]}" is nested over ${NESTING_MAX} deep. Leave it out of "columns".`,
    );
  demand(occurs, `"${node.path.join('.')}" is neither required nor optional`);
  if (occurs === 'REQUIRED') return build(depth);
  const definition = depth.definition + 1;
  const repetition = depth.repetition + (occurs === 'REPEATED' ? 1 : 0);
  const { read, cursors } = build({ definition, repetition });
  const first = cursors[0]!;
  const isAbsent = (): boolean => {
    if (first.definition() >= definition) return false;
    for (const cursor of cursors) cursor.pass();
    assembly.admit(0);
    return true;
  };
  if (occurs === 'OPTIONAL') return { cursors, read: () => (isAbsent() ? null : read()) };
  return {
    cursors,
    read() {
      const items: unknown[] = [];
      if (isAbsent()) return items;
      do {
        const item = read();
        if (assembly.admit(0)) items.push(item);
      } while (first.repetition() === repetition);
      return items;
    },
  };
}

function valueOf(node: SchemaTree, depth: Depth, assembly: Assembly): Field {
  const { element, children, path } = node;
  const name = path.join('.');
  if (children.length === 0) return leafOf(node, depth, scalarOf(element, name, assembly).own, assembly);
  const type = element.logical_type ? (element.logical_type.type ?? '') : element.converted_type;
  if (type === undefined) return structOf(node, depth, assembly);
  if (type !== 'LIST' && type !== 'MAP' && type !== 'MAP_KEY_VALUE') unknownType(name, type);
  const [entry] = children as [SchemaTree];
  demand(children.length === 1 && entry.element.repetition_type === 'REPEATED', `"${name}" does not repeat`);
  if (type !== 'LIST' && entry.children.length === 2) return mapOf(entry, name, depth, assembly);
  // Older writers leave out the group around an item, and are known by these signs.
  const [item, other] = entry.children;
  const isBare =
    !item ||
    other ||
    item.element.repetition_type === 'REPEATED' ||
    ['array', `${element.name}_tuple`].includes(entry.element.name);
  return isBare
    ? fieldOf(entry, depth, assembly)
    : placed(entry, depth, assembly, (inner) => fieldOf(item, inner, assembly));
}

function leafOf(node: SchemaTree, depth: Depth, convert: Convert, assembly: Assembly): Field {
  const cursor = assembly.cursorOf(node, { element: node.element, ...depth });
  const counted: Convert = (data, start, end) =>
    assembly.admit(end - start) ? convert(data, start, end) : null;
  return { cursors: [cursor], read: () => cursor.take(counted) };
}

function structOf({ children }: SchemaTree, depth: Depth, assembly: Assembly): Field {
  const names = new Set<string>();
  for (const child of children) {
    if (names.has(child.element.name)) refuseTwins(child);
    names.add(child.element.name);
  }
  return objectOf(
    [...names],
    children.map((child) => fieldOf(child, depth, assembly)),
  );
}

function refuseTwins({ path }: SchemaTree): never {
  unsupported(`it has two fields named "${path.join('.')}". Rename one, or leave them out of "columns".`);
}

function objectOf(names: readonly string[], fields: readonly Field[]): Field {
  const reads = fields.map(({ read }) => read);
  // A copy has its fields already, so that setting `__proto__` sets a field like any other.
  const blank = Object.fromEntries(names.map((name) => [name, null as unknown]));
  return {
    cursors: fields.flatMap(({ cursors }) => cursors),
    read() {
      const object = { ...blank };
      for (let i = 0; i < reads.length; i++) object[names[i]!] = reads[i]!();
      return object;
    },
  };
}

/** An object if its keys are text, and otherwise a `Map`. */
function mapOf(entry: SchemaTree, name: string, depth: Depth, assembly: Assembly): Field {
  const [keyNode, valueNode] = entry.children as [SchemaTree, SchemaTree];
  const { read, cursors } = placed(entry, depth, assembly, (inner) => {
    const [key, value] = [fieldOf(keyNode, inner, assembly), fieldOf(valueNode, inner, assembly)];
    return { cursors: [...key.cursors, ...value.cursors], read: () => [key.read(), value.read()] };
  });
  const hasTextKeys =
    keyNode.children.length === 0 && scalarOf(keyNode.element, name, assembly).kind === 'text';
  return {
    cursors,
    read() {
      const map = new Map();
      for (const [key, value] of read() as [unknown, unknown][]) {
        if (map.has(key) || key === null)
          assembly.reject(
            `The map "${name}" has ${key === null ? 'a null key' : `the key ${preview(key, 80)} twice`}.`,
          );
        map.set(key, value);
      }
      return hasTextKeys ? Object.fromEntries(map) : map;
    },
  };
}
