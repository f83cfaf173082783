// Finds and opens the state that a reading command is about.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { codeOf, LeisterError, messageOf, refuse } from '../base/errors.ts';
import type { StoreReader } from '../contracts/store.ts';
import { redactUrl } from '../io/redact.ts';
import { openReader } from '../stores/open-store.ts';
import { shellWord } from './words.ts';

const FOLDER = 'state';

export function chooseState(given: string | undefined): string {
  if (given !== undefined) return given;
  const found = stateFiles();
  if (found.length === 1) return found[0]!;
  if (found.length === 0) {
    refuse(
      'NO_STATE',
      `There is no .db file in ${FOLDER}/. Run a pipeline here first, or name its state with --state PATH.`,
    );
  }
  const choices = found.map((path) => `\n  --state ${shellWord(path)}`).join('');
  refuse('USAGE', `${FOLDER}/ holds the state of several pipelines. Choose one:${choices}`);
}

function stateFiles(): string[] {
  try {
    const names = readdirSync(FOLDER).filter((name) => name.endsWith('.db'));
    return names.sort().map((name) => join(FOLDER, name));
  } catch (cause) {
    if (codeOf(cause) === 'ENOENT' || codeOf(cause) === 'ENOTDIR') return [];
    throw new LeisterError('NO_STATE', `Cannot look into ${FOLDER}/: ${messageOf(cause)}`, { cause });
  }
}

/** `use` gets the state's name as it may be shown. */
export async function withReader<T>(
  given: string | undefined,
  use: (reader: StoreReader, state: string) => Promise<T>,
): Promise<T> {
  const state = chooseState(given);
  const reader = await openReader(state);
  try {
    return await use(reader, redactUrl(state));
  } finally {
    await reader.close();
  }
}
