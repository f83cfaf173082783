// Faults as plain data, so that a schedule can be generated, shrunk, printed and written by hand.
import { UnreachableError } from '../../base/errors.ts';
import type { Effect, Point } from './boundary.ts';
import type { Simulation } from './simulation.ts';

export type FaultKind =
  | 'crash'
  | 'crash-before-commit'
  | 'crash-during-commit'
  | 'crash-after-commit'
  | 'crash-after-sink-write'
  | 'crash-in-recovery'
  | 'crash-in-drain'
  | 'rescale'
  | 'recut'
  | 'lost-ack'
  | 'lost-message'
  | 'delayed-message'
  | 'task-restart'
  | 'zombie-task'
  | 'zombie-committer'
  | 'zombie-coordinator'
  | 'zombie-process'
  | 'store-error'
  | 'failed-commit'
  | 'lost-commit-reply'
  | 'source-error'
  | 'sink-error-before-write'
  | 'sink-error-after-write';

export interface Fault {
  readonly kind: FaultKind;
  /** It waits until the txid before this one is committed. Default 1. */
  readonly txid?: number;
  /** Then it lets so many chances pass. Default 0. */
  readonly skip?: number;
  /** Picks among its forms: the task, the length of a delay, the new worker count or batch size. Default 0. */
  readonly variant?: number;
  /** Only chances in this part of a run count. A start, before any batch, has about ten and ignores `txid`. */
  readonly during?: Period;
}

export type Period = 'start' | 'drain' | 'resumed-drain';

export const PERIODS: Readonly<Record<Period, (point: Point, sim: Simulation) => boolean>> = {
  start: (point) => point.actor.component === 'main',
  drain: (_, sim) => sim.world.audit.draining,
  'resumed-drain': (_, sim) => sim.world.audit.draining && sim.process?.resumesDrain === true,
};

interface Strike {
  readonly sim: Simulation;
  readonly point: Point;
  readonly variant: number;
  /** Counts the fault as struck, and tells the story. */
  tell(text: string): void;
}

interface Rule {
  /** About how many chances a batch gives it, for generating `skip`. */
  readonly chances: number;
  applies(point: Point, sim: Simulation): boolean;
  strike(strike: Strike): Effect | void;
}

const at =
  (name: string, phase: Point['phase']) =>
  (point: Point): boolean =>
    point.name === name && point.phase === phase;
const anywhere = (): boolean => true;
const inTask = (point: Point): boolean => point.actor.component !== 'main';

function crash({ sim, tell }: Strike, when: string, restart = 'is started again'): void {
  tell(`The process is killed ${when}, and ${restart}.`);
  sim.process!.kill();
  sim.start();
}

/** Every fourth is an error that waiting is not known to cure, which may stop the run. */
function fail({ variant, tell }: Strike, text: string): Effect {
  tell(text);
  return {
    error: variant % 4 === 3 ? new Error('simulated failure') : new UnreachableError('simulated outage'),
  };
}

function abandon({ sim, variant, tell }: Strike, actor: Point['actor'], when: string): void {
  tell(`The task ${actor.label} hangs ${when}, and is replaced.`);
  const wake = sim.process!.abandon(actor);
  void sim.afterPoints(variant).then(() => {
    if (actor.alive) sim.note(`The old ${actor.label} wakes and carries on.`);
    wake();
  });
}

/** Such as "just before the store's commit by committer". */
function moment({ actor, target, name, phase, subject }: Point): string {
  if (target === 'network') return `as ${message({ actor, name, subject })} arrives`;
  return `just ${phase} ${actor.label} calls the ${target}'s ${name}`;
}

const message = ({ actor, name, subject }: Pick<Point, 'actor' | 'name' | 'subject'>): string =>
  `${name === 'ack' ? 'an ack' : 'a message'} from ${actor.label} to ${subject}`;
const next = (sim: Simulation): string => `txid ${sim.world.audit.txid + 1}`;
const last = (sim: Simulation): string => `txid ${sim.world.audit.txid}`;

const lose = ({ point, tell }: Strike): Effect => {
  tell(`The network loses ${message(point)}.`);
  return { drop: true };
};

/** Simplest first, which is the way a failure shrinks. */
export const FAULTS: Readonly<Record<FaultKind, Rule>> = {
  'crash-before-commit': {
    chances: 1,
    applies: at('commit', 'before'),
    strike: (s) => crash(s, `just before ${next(s.sim)} commits`),
  },
  'crash-after-commit': {
    chances: 1,
    applies: at('commit', 'after'),
    strike: (s) => crash(s, `just after ${last(s.sim)} commits`),
  },
  'crash-during-commit': {
    chances: 1,
    applies: at('commit', 'before'),
    strike: (s) => ({ tear: () => crash(s, `inside the transaction of ${next(s.sim)}`) }),
  },
  'crash-after-sink-write': {
    chances: 1,
    applies: at('write', 'after'),
    strike: (s) => crash(s, `just after a write to the sink "${s.point.subject}"`),
  },
  'crash-in-recovery': {
    chances: 60,
    applies: anywhere,
    strike: (s) => {
      crash({ ...s, tell: (text) => s.sim.struck(text) }, moment(s.point));
      const remove = s.sim.arm((point) => {
        const isRecovery = at('recover', s.variant % 2 === 0 ? 'after' : 'before')(point);
        if (!isRecovery || !s.sim.process?.isCurrent(point.actor)) return undefined;
        remove();
        crash(s, `as it recovers, ${moment(point)}`);
        return undefined;
      });
    },
  },
  'crash-in-drain': {
    chances: 30,
    applies: PERIODS.drain,
    strike: (s) => crash(s, `during the drain, ${moment(s.point)}`),
  },
  crash: { chances: 60, applies: anywhere, strike: (s) => crash(s, moment(s.point)) },
  rescale: {
    chances: 60,
    applies: anywhere,
    strike: (s) => {
      const workers = (s.sim.workers = ((s.sim.workers + (s.variant % 3)) % 4) + 1);
      crash(s, moment(s.point), `is started again with ${workers} worker${workers > 1 ? 's' : ''}`);
    },
  },
  recut: {
    chances: 1,
    applies: at('commit', 'before'),
    strike: (s) => {
      const sizes = [1, 2, 3, 5].filter((size) => size !== s.sim.settings.batchSize);
      const batchSize = sizes[s.variant % sizes.length]!;
      s.sim.settings = { ...s.sim.settings, batchSize };
      crash(s, `just before ${next(s.sim)} commits`, `the source replays in batches of ${batchSize}`);
    },
  },
  'failed-commit': {
    chances: 1,
    applies: at('commit', 'before'),
    strike: (s) => fail(s, `The commit of ${next(s.sim)} fails.`),
  },
  'lost-commit-reply': {
    chances: 1,
    applies: at('commit', 'after'),
    strike: (s) => fail(s, `The store's answer to the commit of ${last(s.sim)} is lost.`),
  },
  'store-error': {
    chances: 20,
    applies: (point) => point.target === 'store',
    strike: (s) => fail(s, `The store fails ${moment(s.point)}.`),
  },
  'source-error': {
    chances: 6,
    applies: (point) => point.target === 'source',
    strike: (s) => fail(s, `The source fails ${moment(s.point)}.`),
  },
  'sink-error-before-write': {
    chances: 1,
    applies: at('write', 'before'),
    strike: (s) => fail(s, `The sink "${s.point.subject}" fails before it writes.`),
  },
  'sink-error-after-write': {
    chances: 1,
    applies: at('write', 'after'),
    strike: (s) => fail(s, `The sink "${s.point.subject}" fails after it has written.`),
  },
  'lost-ack': { chances: 12, applies: at('ack', 'before'), strike: lose },
  'lost-message': { chances: 16, applies: at('tuple', 'before'), strike: lose },
  'delayed-message': {
    chances: 30,
    applies: (point) => point.target === 'network',
    strike: ({ sim, point, variant, tell }) => {
      tell(`The network holds back ${message(point)}.`);
      return { hold: sim.afterPoints(variant + 1) };
    },
  },
  'task-restart': {
    chances: 60,
    applies: inTask,
    strike: ({ sim, point, variant, tell }) => {
      const { actors } = sim.process!;
      const actor = actors[variant % actors.length]!;
      tell(`The task ${actor.label} restarts silently, ${moment(point)}.`);
      sim.process!.restart(actor);
    },
  },
  'zombie-task': {
    chances: 60,
    applies: inTask,
    strike: (s) => abandon(s, s.point.actor, moment(s.point)),
  },
  'zombie-committer': {
    chances: 1,
    applies: (point) => inTask(point) && at('commit', 'before')(point),
    strike: (s) => abandon(s, s.point.actor, `just before it commits ${next(s.sim)}`),
  },
  'zombie-coordinator': {
    chances: 60,
    applies: inTask,
    strike: (s) => {
      const coordinator = s.sim.process!.actors.find(({ component }) => component === 'coordinator')!;
      abandon(s, coordinator, moment(s.point));
    },
  },
  'zombie-process': {
    chances: 60,
    applies: inTask,
    strike: ({ sim, point, variant, tell }) => {
      tell(`The process hangs ${moment(point)}, and a second one is started.`);
      const wake = sim.process!.freeze();
      sim.start();
      void sim.afterPoints(variant).then(() => {
        if (point.actor.alive) sim.note('The old process wakes and carries on.');
        wake();
      });
    },
  },
};

export const FAULT_KINDS: FaultKind[] = Object.keys(FAULTS) as FaultKind[];

/**
 * Arms the faults in place of any others, with txids counted from the last commit. Each strikes at most once; the
 * list that is returned grows as they do.
 */
export function inject(sim: Simulation, faults: readonly Fault[]): FaultKind[] {
  const struck: FaultKind[] = [];
  const armed = new Set(
    faults.map(({ kind, txid = 1, skip = 0, variant = 0, during }) => ({
      kind,
      txid,
      skip,
      variant,
      during,
      rule: FAULTS[kind],
    })),
  );
  const base = sim.world.audit.txid;
  sim.disarm();
  if (armed.size === 0) return struck;
  sim.arm((point) => {
    // Just after a commit, the batch at hand is still the one that committed.
    const current =
      sim.world.audit.txid - base + (point.name === 'commit' && point.phase === 'after' ? 0 : 1);
    for (const fault of armed) {
      const { kind, txid, variant, during, rule } = fault;
      if ((current < txid && during !== 'start') || (during && !PERIODS[during](point, sim))) continue;
      if (!rule.applies(point, sim) || !sim.process?.isCurrent(point.actor)) continue;
      if (fault.skip-- > 0) continue;
      armed.delete(fault);
      const tell = (text: string): void => {
        struck.push(kind);
        sim.struck(text);
      };
      return rule.strike({ sim, point, variant, tell }) ?? undefined;
    }
    return undefined;
  });
  return struck;
}
