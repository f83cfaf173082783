import { announce, openDashboard } from '../dashboard.ts';
import type { LogFormat } from '../options.ts';
import { setLogFormat } from '../output.ts';
import { stopRequested } from '../signals.ts';
import { chooseState } from '../state.ts';

interface UiOptions {
  readonly state?: string;
  readonly port: number;
  readonly host?: string;
  readonly logFormat?: LogFormat;
}

export async function ui({ state, port, host, logFormat }: UiOptions): Promise<void> {
  setLogFormat(logFormat);
  const chosen = chooseState(state);
  const dashboard = await openDashboard(port, host);
  try {
    await dashboard.watchStore(chosen);
    const stop = stopRequested();
    announce(dashboard);
    await stop;
  } finally {
    await dashboard.close();
  }
}
