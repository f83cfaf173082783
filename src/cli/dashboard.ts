import type { Dashboard } from '../ui/dashboard.ts';
import { getLogFormat, log, warn } from './output.ts';

export async function openDashboard(port: number, host: string | undefined): Promise<Dashboard> {
  const [{ Dashboard }, { TOKEN_VARIABLE }] = await Promise.all([
    import('../ui/dashboard.ts'),
    import('../ui/access.ts'),
  ]);
  return Dashboard.listen({ port, host, token: process.env[TOKEN_VARIABLE] }, warn, getLogFormat());
}

export function announce({ url }: Dashboard): void {
  log(`The dashboard is at ${url}`, { url });
}
