// A rebuild has given every old row another try. So a retry must not give a rebuilt state a row that it has, and a row
// that only the rebuild has set aside must not go again to the rest.
import { decode, encode } from '../../base/codec.ts';
import { refuse } from '../../base/errors.ts';
import { option } from '../../base/spelling.ts';
import { counted } from '../../base/words.ts';
import { allNodes, type Node, type Plan } from '../../contracts/plan.ts';
import { retryOf, type Retry } from '../../contracts/retry.ts';
import type { Letter, StoredLetter, StoreReader, WriteSet } from '../../contracts/store.ts';
import { isChainedTo } from '../../contracts/stored.ts';
import type { Deploy } from '../deploy/deploy.ts';
import type { RebuildScope } from '../deploy/rebuild-scope.ts';
import { sinksGoingOn } from '../deploy/rebuild-sinks.ts';
import { presentRetryOf } from '../renamed-retry.ts';
import { nodeFor, wayOf } from '../ways.ts';

const PAGE = { limit: 1000, bytesMax: 1 << 22 };

export async function* pagesOf(store: StoreReader): AsyncIterable<StoredLetter[]> {
  for (let page, afterId = 0; (page = await store.letters({ afterId, ...PAGE })).length > 0;) {
    afterId = page.at(-1)!.id;
    yield page;
  }
}

/** Where a letter stands in the present program, and whom its row has still to reach. */
interface Stand {
  /** Tells one failure from another. */
  readonly id: string;
  /** Whether the rebuild has run that place. */
  readonly isRun: boolean;
  readonly node?: Node | undefined;
  /** The states and sinks that would get the row first: those that are rebuilt, and the rest. */
  readonly rebuilt: readonly string[];
  readonly others: readonly string[];
  /** The sinks behind the rebuilt states, which never get what the row makes there. */
  readonly missed: readonly string[];
  /** Whether the way to the rebuilt ones leads through a step that stays, so that a retry cannot part them. */
  readonly isTangled: boolean;
}

export class LetterMerge {
  readonly #deploy: Deploy;
  readonly #scope: RebuildScope;
  readonly #nodeIds: ReadonlySet<string>;
  #added = 0;
  #removed = 0;
  readonly #missed = new Set<string>();

  constructor(deploy: Deploy, scope: RebuildScope, scratchPlan: Plan) {
    this.#deploy = deploy;
    this.#scope = scope;
    const roots = [...scratchPlan.sources, ...scratchPlan.steps];
    this.#nodeIds = new Set(allNodes(roots.flatMap(({ nodes }) => nodes)).map(({ id }) => id));
  }

  get notices(): string[] {
    return [
      ...(this.#removed > 0
        ? [`The rebuild has counted the rows of ${counted(this.#removed, 'dead letter')}.`]
        : []),
      ...[...this.#missed].map(
        (sink) =>
          `WARNING: "${sink}" does not get what the rows of dead letters have made in the rebuild. Those letters stay, to ` +
          'show which rows it lacks. To give it all rows anew, rebuild it too.',
      ),
      ...(this.#added > 0
        ? [
            `WARNING: the rebuild has set ${counted(this.#added, 'more row')} aside. See: leister dead-letters`,
          ]
        : []),
    ];
  }

  /** What becomes of the state's letters, given those that the rebuild has made. */
  async *writes(scratch: StoreReader): AsyncIterable<WriteSet> {
    const { store, head } = this.#deploy;
    // Several rows may have one origin, so they are counted.
    const unmatched = new Map<string, number>();
    const count = (id: string, change: number): unknown =>
      unmatched.set(id, (unmatched.get(id) ?? 0) + change);
    const origins = new Set<string>();
    for await (const page of pagesOf(scratch)) {
      for (const letter of page) {
        count(this.#standOf(letter, retryOf(letter), true).id, 1);
        origins.add(letter.origin);
      }
    }

    const matched = new Map<string, number>();
    for await (const page of pagesOf(store)) {
      const [letters, removedLetters]: [Letter[], number[]] = [[], []];
      for (const letter of page) {
        const retry = presentRetryOf(letter, head.progress);
        const stand = this.#standOf(letter, retry, false);
        if (!stand.isRun) continue;
        const isAgain = (unmatched.get(stand.id) ?? 0) > 0;
        const isInside = stand.others.length === 0;
        if (isAgain) count(stand.id, -1);
        if (isAgain) matched.set(`${stand.id}${isInside}`, (matched.get(`${stand.id}${isInside}`) ?? 0) + 1);
        // A step that was edited beyond recognition has most likely thrown again.
        const isStillAside = isAgain || (retry?.at === 'node' && !stand.node && origins.has(letter.origin));
        if (!isStillAside && isInside) this.#removed++;
        const missed = isStillAside ? [] : stand.missed;
        for (const sink of missed) this.#missed.add(sink);
        const mayRetry = retry && letter.reason !== 'late' && letter.reason !== 'future';
        const next = !isInside && mayRetry ? this.#retryAfter(letter, retry, stand, isAgain) : undefined;
        if (next) letters.push({ ...bare(letter), retry: encode(next) });
        else if (isInside && missed.length > 0) letters.push({ ...bare(letter), retry: null });
        if (next || isInside) removedLetters.push(letter.id);
      }
      yield { letters, removedLetters };
    }

    for await (const page of pagesOf(scratch)) {
      const letters = page.flatMap((letter): Letter | [] => {
        const retry = retryOf(letter);
        const stand = this.#standOf(letter, retry, true);
        const key = `${stand.id}${stand.others.length === 0}`;
        const isKnown = (matched.get(key) ?? 0) > 0;
        if (isKnown) matched.set(key, matched.get(key)! - 1);
        else this.#added++;
        if (isKnown && stand.others.length > 0) return [];
        return {
          ...bare(letter),
          retry: retry && !stand.isTangled ? encode(this.#onlyToRebuilt(retry, stand)) : null,
        };
      });
      yield { letters };
    }
  }

  /** For a letter whose row others still lack. `undefined` if it stays as it is. */
  #retryAfter(
    letter: Letter,
    retry: Retry,
    { rebuilt, others, isTangled }: Stand,
    isAgain: boolean,
  ): Retry | undefined {
    const before = 'counted' in retry ? (retry.counted ?? []) : [];
    const rest = before.filter((name) => !rebuilt.includes(name));
    if (isAgain) return rest.length < before.length ? ({ ...retry, counted: rest } as Retry) : undefined;
    if (!isTangled) return { ...retry, counted: [...rest, ...rebuilt] } as Retry;
    refuse(
      'UNSETTLED',
      `Cannot rebuild "${this.#scope.names[0]}": the row from ${letter.origin} is a dead letter of ${letter.operator} and passes ` +
        `now, so retrying it for "${others[0]}" would count it twice. First run with ${option({ retryDeadLetters: true })} and without ` +
        `${option('rebuild')}, or rebuild "${others[0]}" too.`,
    );
  }

  /** Scratch space knew only part of the program. */
  #onlyToRebuilt(retry: Retry, { node, others }: Stand): Retry {
    const { outline } = this.#deploy.wiring;
    const place = outline.places.find((one) => one.node === node);
    const placed = retry.at === 'node' && place ? { ...retry, way: wayOf(outline, place) } : retry;
    return others.length > 0 ? ({ ...placed, counted: others } as Retry) : placed;
  }

  #standOf(letter: Letter, retry: Retry | undefined, isNew: boolean): Stand {
    const { plan, outline } = this.#deploy.wiring;
    const { replaced, sinks, sources, computed } = this.#scope;
    const idAt = (place: string): string => JSON.stringify([letter.reason, place, letter.origin]);
    const behind = (names: readonly string[]): string[] =>
      plan.steps.flatMap(({ name, nodes }) =>
        names.includes(name) ? sinksGoingOn(this.#deploy, nodes) : [],
      );
    const under = (id: string, isRun: boolean, nodes: readonly Node[], node?: Node): Stand => {
      const first = outline.namesBelow(nodes, 'lookups');
      const rebuilt = first.filter((name) => replaced.includes(name) || sinks.includes(name));
      const isTangled = allNodes(nodes).some(
        (one) =>
          one.kind === 'shuffle' &&
          computed.has(one.step) &&
          !(outline.owns(one.step) && replaced.includes(plan.steps[one.step]!.name)),
      );
      const others = first.filter((name) => !rebuilt.includes(name));
      return { id, isRun, node, rebuilt, others, missed: behind(rebuilt), isTangled };
    };
    const isComputed = (name: string | undefined): boolean =>
      [...computed].some((step) => plan.steps[step]!.name === name);
    const inStep = (name: string | undefined): Stand => {
      const isOwn = name !== undefined && replaced.includes(name);
      const isRun = isComputed(name);
      return {
        id: idAt(name ?? letter.operator),
        isRun,
        rebuilt: [],
        others: isOwn ? [] : [name ?? ''],
        missed: isOwn ? behind([name]) : [],
        isTangled: !isOwn,
      };
    };

    if (!retry) {
      const stand = inStep(replaced.find((name) => isChainedTo(letter.operator, name)));
      return { ...stand, id: idAt(letter.operator), isRun: true };
    }
    if (retry.at === 'entry' || retry.at === 'timer') return inStep(retry.name);
    if (retry.at === 'source') {
      const nodes = plan.sources.find(({ name }) => name === retry.source)?.nodes ?? [];
      return under(idAt(retry.source), sources.includes(retry.source), nodes);
    }
    const node = isNew
      ? outline.places.find((place) => place.node.id === retry.node)?.node
      : nodeFor(outline, retry, decode(letter.row));
    if (node) return under(idAt(node.id), this.#nodeIds.has(node.id), [node], node);
    // The step has left the program or cannot be told from another, and that may change.
    const rebuilt = [...this.#deploy.rebuilt];
    const { below = rebuilt, routes = [{ end: letter.operator }] } = retry.way ?? {};
    const others = routes.flatMap(({ end }) => (rebuilt.includes(end) ? [] : end));
    const isRun = below.some((name) => rebuilt.includes(name));
    const missed = behind(routes.flatMap(({ end }) => (rebuilt.includes(end) ? end : [])));
    return { id: idAt(retry.node), isRun, rebuilt, others, missed, isTangled: others.some(isComputed) };
  }
}

const bare = ({ reason, origin, cause, row, operator, retry }: Letter): Letter => ({
  reason,
  origin,
  cause,
  row,
  operator,
  retry,
});
