// The entry file of a topology's worker thread.
import { serveThread } from '../../hosts/local/thread.ts';
import { loadTopology } from './load-topology.ts';

serveThread(async (href) => ({ topology: await loadTopology(new URL(href as string)) }));
