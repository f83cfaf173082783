// A topology as the struct that `submitTopology` takes. The numbers are Storm's field ids.
import type { StormComponent, StormTopology } from '../description.ts';
import { bool, i32, map, struct, text, textList, type Value } from './thrift.ts';

export function encodeTopology({ command: [program, script], components }: StormTopology): Value {
  const shell = struct({ 2: struct({ 1: text(program), 2: text(script) }) });
  const all = (kind: StormComponent['kind']): Value =>
    map(
      'text',
      components
        .filter((component) => component.kind === kind)
        .map((component) => [text(component.id), struct({ 1: shell, 2: wiringOf(component) })]),
    );
  const stateSpouts = map('text', []);
  return struct({ 1: all('spout'), 2: all('bolt'), 3: stateSpouts });
}

function wiringOf({ inputs, streams, parallelism, conf }: StormComponent): Value {
  const directGrouping = struct({ 5: struct() });
  const isDirect = bool(true);
  return struct({
    1: map(
      'struct',
      inputs.map(({ component, stream }) => [
        struct({ 1: text(component), 2: text(stream) }),
        directGrouping,
      ]),
    ),
    2: map(
      'text',
      streams.map(({ id, fields }) => [text(id), struct({ 1: textList(fields), 2: isDirect })]),
    ),
    3: i32(parallelism),
    4: text(JSON.stringify(conf)),
  });
}
