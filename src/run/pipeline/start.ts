import type { RunEvent } from '../../contracts/events.ts';
import type { RunSummary } from '../../inspect/summary.ts';
import type { Pipeline } from '../../pipeline/index.ts';
import type { Job, Observer, StartOptions } from './job.ts';
import { Life } from './life.ts';
import { readsOf } from './reads.ts';
import { setupOf } from './setup.ts';

/** An application's event loop gets a turn after so much of its job's work. */
const SLICE_MS = 5;

/** A run inside an application. An `onlooker` is told all that the command line would be. */
export function start(target: Pipeline | URL, options: StartOptions = {}, onlooker?: Observer): Promise<Job> {
  const say = options.onNotice ?? ((message: string) => console.error(`leister: ${message}`));
  const tell = noticeTeller((message) => say(message));
  const onEvent = (event: RunEvent): void => {
    onlooker?.onEvent(event);
    tell(event);
  };
  return startObserved(target, options, { ...onlooker, onEvent, sliceMs: SLICE_MS });
}

/** Tells a run's notices, and why it retries. A failure that repeats is told once, until the next commit. */
export function noticeTeller(tell: (message: string, component?: string) => void): (event: RunEvent) => void {
  let failing: string | undefined;
  return (event) => {
    if (event.kind === 'notice') tell(event.message);
    if (event.kind === 'commit') failing = undefined;
    if (event.kind === 'retrying' && !event.isRepeat && event.message !== failing)
      tell(`Retrying: ${(failing = event.message)}`, event.component);
  };
}

export async function startObserved(
  target: Pipeline | URL,
  options: StartOptions,
  observer: Observer = { onEvent() {} },
): Promise<Job> {
  const setup = await setupOf(target, options, observer);
  const life = new Life(setup);
  let lived!: Promise<RunSummary>;
  // A failure before the job has started rejects `start` itself.
  await new Promise<void>((resolve, reject) => void (lived = life.run(resolve)).catch(reject));
  // A promise of its own, so that Node reports a later failure which the caller does not handle.
  const done = lived.then();
  return {
    done,
    get active() {
      return life.isActive;
    },
    stop() {
      life.stop();
      return done;
    },
    ...readsOf(setup, () => life.borrowReader()),
  };
}
