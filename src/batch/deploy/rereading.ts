// What follows from rows being read again, or not: after a reset, or when a source takes another's place.
import { isLeisterError } from '../../base/errors.ts';
import { counted } from '../../base/words.ts';
import { archiveOf, isState } from '../../contracts/stored.ts';
import { tableInputsOf } from '../table-inputs.ts';
import { describeLosses } from './archives.ts';
import type { Deploy } from './deploy.ts';
import { reachedFrom } from './rewiring.ts';

/** What a reset of a stored name does. */
export async function describeReset(deploy: Deploy, name: string, kind: string): Promise<string[]> {
  const { wiring, store } = deploy;
  const { outline, plan } = wiring;
  const unrepeatable = plan.sources.filter(({ source }) => source.replayable === false && !source.retains);
  if (kind === 'source') {
    if (unrepeatable.some((source) => source.name === name)) {
      return [`WARNING: "${name}" cannot read its rows again, so resetting it brings none of them back.`];
    }
    const fed = new Set(
      outline.places.flatMap(({ node, root }) =>
        root === name && node.kind === 'eventTime' ? wiring.statesUnder(node) : [],
      ),
    );
    const ahead = deploy.head.progress.watermarks.filter(
      ([state]) => fed.has(state) && deploy.kept.has(state) && isState(deploy.kept.get(state)!),
    );
    const names = ahead.map(([state]) => `"${state}"`).join(', ');
    const below = outline.namesBelow(plan.sources.find((source) => source.name === name)?.nodes ?? []);
    const mirrors = deploy.states.filter((one) => one.operator.mirrors && below.includes(one.name));
    return [
      `Rewound "${name}": its rows are read again, and add to any state that is kept.`,
      ...(await describeLosses(deploy, name)),
      ...(names
        ? [
            `WARNING: rows of "${name}" from before the watermark of ${names} are late unless that is reset too.`,
          ]
        : []),
      ...mirrors.flatMap((table) =>
        deploy.kept.has(table.name)
          ? `WARNING: the table "${table.name}" keeps any key that "${name}" no longer has, unless it is reset too.`
          : [],
      ),
    ];
  }
  if (name.endsWith(archiveOf('')) && !isState({ kind })) return [`Removed the retained rows in "${name}".`];
  if (kind !== 'sink' && !isState({ kind })) return [];
  if (kind === 'sink' || tableInputsOf(wiring, name).length > 0) return [`Reset "${name}".`];
  // A reset is also the way out of damage, so it goes on without the count.
  const waiting = await store.waitingRows(name).catch((error: unknown) => {
    if (isLeisterError(error, 'STATE_CORRUPT')) return 0;
    throw error;
  });
  const notices = [
    `Reset "${name}"${waiting > 0 ? `, and discarded ${counted(waiting, 'row')} waiting in it` : ''}.`,
  ];
  const fed = deploy.states.some((state) => state.name === name);
  for (const source of unrepeatable.filter(({ nodes }) => !fed || outline.namesBelow(nodes).includes(name))) {
    notices.push(
      `WARNING: whatever "${name}" held of the acknowledged rows of "${source.name}" is gone for good, since that ` +
        'source cannot read them again.',
    );
  }
  return notices;
}

/** A source reads from its start, or from where it left off. That is wrong if another has read its input meanwhile. */
export function checkNewSources({ wiring, head, kept, reset }: Deploy): string[] {
  const { sources } = wiring.plan;
  const wasUsed = (name: string): boolean =>
    head.progress.program?.links.some(([from]) => from === name) ?? true;
  const gone = [...kept.values()].filter(
    ({ name, kind }) => kind === 'source' && wasUsed(name) && !sources.some((source) => source.name === name),
  );
  return sources.flatMap(({ name, source, nodes }) => {
    if ((kept.has(name) && wasUsed(name)) || reset.includes(name) || source.replayable === false) return [];
    const old = gone.find(({ detail }) => detail === (source.kind ?? 'custom'));
    const fed = old && wiring.outline.namesBelow(nodes).find((other) => kept.has(other));
    if (!fed) return [];
    return `WARNING: if "${name}" is the source "${old.name}" under another name, "${fed}" gets its rows a second time.`;
  });
}

/** The labels of the steps whose letters can still be retried, as no source that is rewound feeds them. */
export function sparedBy({ wiring, head, reset }: Deploy): string[] {
  const { plan, outline } = wiring;
  const old = head.progress.program?.links;
  const rewound = plan.sources.filter(({ name }) => reset.includes(name));
  const fed = outline.nodesBelow(rewound.flatMap(({ nodes }) => nodes));
  // Lookups in one state trade labels when they are reordered, so they count as one.
  const idOf = (step: number): string => `${outline.owns(step)} ${plan.steps[step]!.name}`;
  const fedNow = new Set(fed.flatMap((node) => (node.kind === 'shuffle' ? idOf(node.step) : [])));
  const sources = head.progress.program?.sources.filter(({ name }) => reset.includes(name)) ?? [];
  const fedBefore = new Set(sources.flatMap(({ name }) => [...reachedFrom(old!, name)]));
  const spared = plan.steps.flatMap(({ name, label }, step) =>
    fedNow.has(idOf(step)) || (outline.owns(step) && fedBefore.has(name)) ? [] : label,
  );
  // A letter keeps the label of its time.
  const stays = new Set([
    ...spared,
    ...plan.sources.flatMap(({ name }) => (reset.includes(name) ? [] : name)),
  ]);
  for (const { from, to } of head.progress.renamed?.toReversed() ?? []) {
    if (!stays.has(to) || outline.ends.includes(from)) continue;
    stays.add(from);
    spared.push(from);
  }
  return spared;
}
