import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { codeOf, LeisterError, messageOf, refuse } from '../../base/errors.ts';
import { checkConfig } from '../../core/config.ts';
import { isTopology, type Topology } from '../../core/topology.ts';
import { loadModule } from '../load-module.ts';

export async function loadTopology(url: URL): Promise<Topology> {
  const exported = await loadModule(url);
  if (isTopology(exported)) return exported;
  refuse(
    'BAD_MODULE',
    `${fileURLToPath(url)} does not export a topology. End it with: export default builder.createTopology();`,
  );
}

/** The settings in a YAML file: by default `storm.yaml` in the working directory, which need not exist. */
export async function readStormYaml(given?: string): Promise<Record<string, unknown>> {
  const path = given ?? 'storm.yaml';
  let parsed: unknown;
  try {
    const text = await readFile(path, 'utf8');
    parsed = (await import('yaml')).parse(text, { logLevel: 'error' });
  } catch (cause) {
    if (given === undefined && codeOf(cause) === 'ENOENT') return {};
    const why = codeOf(cause) === 'ENOENT' ? 'there is no such file' : messageOf(cause).split(/:?\n/)[0];
    throw new LeisterError('BAD_CONFIG', `Cannot read the settings in ${path}: ${why}.`, { cause });
  }
  return checkConfig(parsed ?? {}, path);
}
