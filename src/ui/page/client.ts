const TOKEN_ITEM = 'leister.token';
const TIMEOUT_MS = 60_000;

export class ApiError extends Error {
  readonly status: number;

  constructor(status: number, message: string) {
    super(message);
    this.status = status;
  }
}

export class NoAnswer extends Error {
  readonly timedOut: boolean;

  constructor(timedOut: boolean) {
    super(timedOut ? 'Leister does not answer.' : 'Leister cannot be reached.');
    this.timedOut = timedOut;
  }
}

/** Kept for this tab only. */
export function setToken(token: string): void {
  sessionStorage.setItem(TOKEN_ITEM, token);
}

export const hasToken = (): boolean => sessionStorage.getItem(TOKEN_ITEM) !== null;

export async function get<T>(
  path: string,
  parameters: Readonly<Record<string, string | number | undefined>> = {},
  timeoutMs: number = TIMEOUT_MS,
): Promise<T> {
  const given = Object.entries(parameters).flatMap(([name, value]) =>
    value === undefined ? [] : [[name, String(value)]],
  );
  const token = sessionStorage.getItem(TOKEN_ITEM);
  const signal = AbortSignal.timeout(timeoutMs);
  const unanswered = (): never => {
    throw new NoAnswer(signal.aborted);
  };
  // Relative, so that a proxy may serve the page under any path.
  const response = await fetch(`api/${path}?${new URLSearchParams(given)}`, {
    headers: token === null ? {} : { Authorization: `Bearer ${token}` },
    signal,
  }).catch(unanswered);
  const text = await response.text().catch(unanswered);
  let body;
  try {
    body = JSON.parse(text) as T & { error?: string };
  } catch {
    throw new ApiError(
      response.status,
      `A proxy or a login answered in Leister's place, with status ${response.status}.`,
    );
  }
  if (!response.ok)
    throw new ApiError(response.status, body.error ?? `The answer had status ${response.status}.`);
  return body;
}
