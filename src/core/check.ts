// What is refused when a topology is built or used.
import { preview, refuse } from '../base/errors.ts';
import { offerNearest } from '../base/nearest.ts';
import { isPromise } from '../base/promise.ts';
import type { ComponentSpec, Input, StreamSpec } from './topology.ts';

export function checkName(name: unknown, what: string): void {
  if (typeof name === 'string' && name !== '' && !name.startsWith('__')) return;
  refuse(
    'BAD_TOPOLOGY',
    `${what} is ${preview(name)}. Give text that is not empty and does not start with "__".`,
  );
}

export function checkFactory(factory: unknown, what: string): void {
  if (typeof factory === 'function' && !/^class\b/.test(String(factory))) return;
  refuse(
    'BAD_TOPOLOGY',
    `Each task needs its own instance, so give ${what} a function that makes one: () => new Thing().`,
  );
}

export function checkInstance(instance: unknown, methods: readonly string[], what: string): void {
  if (isPromise(instance))
    refuse('BAD_TOPOLOGY', `The factory of ${what} is async. Do the waiting in open or prepare.`);
  for (const method of methods) {
    if (typeof (instance as Record<string, unknown> | undefined)?.[method] === 'function') continue;
    refuse(
      'BAD_TOPOLOGY',
      `Expected an object with the method ${method} for ${what}, but got ${preview(instance, 80)}.`,
    );
  }
}

/** A misspelt option, or an id or anchors passed by position as in Storm, would leave a tuple untracked. */
export function checkEmitOptions(id: string, options: unknown, own: string, other: string = own): void {
  if (options === undefined) return;
  let fine = typeof options === 'object';
  for (const key in options as object)
    fine &&= key === own || key === 'stream' || key === 'task' || key === other;
  if (fine) return;
  const example = own === 'anchors' ? '{ anchors: [tuple] }' : '{ messageId }';
  const names = [...new Set([own, other, 'stream', 'task'])].join(', ');
  refuse(
    'BAD_EMIT',
    `"${id}" passed ${preview(options, 60)} to emit. Its options are ${names}, as in emit(values, ${example}).`,
  );
}

function isFieldList(fields: unknown): fields is readonly string[] {
  return Array.isArray(fields) && fields.every((field) => typeof field === 'string');
}

export function readOutputs(id: string, outputs: unknown = {}): Map<string, StreamSpec> {
  const example = `Write outputs: { default: ['word'] }, or { name: { fields: ['word'], direct: true } }.`;
  if (typeof outputs !== 'object' || outputs === null || Array.isArray(outputs)) {
    refuse('BAD_TOPOLOGY', `The outputs of "${id}" are ${preview(outputs)}. ${example}`);
  }
  return new Map(
    Object.entries(outputs).map(([stream, declared]: [string, unknown]) => {
      checkName(stream, `A stream name of "${id}"`);
      const spec = (Array.isArray(declared) ? { fields: declared } : declared) as Partial<StreamSpec> | null;
      const fields = spec?.fields;
      if (!isFieldList(fields))
        refuse('BAD_TOPOLOGY', `Stream "${stream}" of "${id}" is ${preview(declared)}. ${example}`);
      const twice = fields.find((field, index) => fields.indexOf(field) !== index);
      if (twice !== undefined)
        refuse('BAD_TOPOLOGY', `Stream "${stream}" of "${id}" has the field "${twice}" twice. Remove one.`);
      return [stream, { fields: [...fields], direct: spec?.direct === true }];
    }),
  );
}

export function checkWiring(components: readonly ComponentSpec[]): void {
  const byId = new Map(components.map((component) => [component.id, component]));
  for (const { id, inputs } of components) {
    inputs.forEach((input, index) => {
      checkInput(id, input, byId);
      const { component, stream } = input;
      if (inputs.findIndex((other) => other.component === component && other.stream === stream) < index) {
        refuse(
          'BAD_TOPOLOGY',
          `Bolt "${id}" subscribes twice to stream "${stream}" of "${component}". Keep one grouping.`,
        );
      }
    });
  }
  if (!components.some(({ kind }) => kind === 'spout'))
    refuse('BAD_TOPOLOGY', 'The topology has no spout. Add one with setSpout.');
}

function checkInput(id: string, input: Input, byId: ReadonlyMap<string, ComponentSpec>): void {
  const { component, stream, grouping } = input;
  const source = byId.get(component);
  if (!source) {
    refuse(
      'BAD_TOPOLOGY',
      `Bolt "${id}" subscribes to "${component}", which is not a component. ${offerNearest(component, byId.keys())}`,
    );
  }
  const subscribes = `Bolt "${id}" subscribes to stream "${stream}" of "${component}"`;
  const spec = source.streams.get(stream);
  if (!spec)
    refuse(
      'BAD_TOPOLOGY',
      `${subscribes}, which is not among its outputs. ${offerNearest(stream, source.streams.keys())}`,
    );
  if (spec.direct && grouping.kind !== 'direct')
    refuse('BAD_TOPOLOGY', `${subscribes}, which is direct. Use directGrouping.`);
  if (!spec.direct && grouping.kind === 'direct') {
    refuse(
      'BAD_TOPOLOGY',
      `${subscribes} with directGrouping, but it is not direct. Declare it as { fields, direct: true }.`,
    );
  }
  if (!('fields' in grouping)) return;
  if (!isFieldList(grouping.fields) || grouping.fields.length === 0) {
    refuse(
      'BAD_TOPOLOGY',
      `${subscribes} by ${preview(grouping.fields)}. Give a list of field names, such as ['word'].`,
    );
  }
  const unknown = grouping.fields.find((field) => !spec.fields.includes(field));
  if (unknown !== undefined) {
    refuse(
      'BAD_TOPOLOGY',
      `${subscribes} by "${unknown}", which is not among its fields. ${offerNearest(unknown, spec.fields)}`,
    );
  }
}
