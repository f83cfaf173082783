// Requests to HBase's REST gateway, and what their failures mean.
import { codeOf, LeisterError, UnreachableError } from '../../base/errors.ts';
import { bugOf } from '../bug.ts';
import { redactedMessage } from '../redact.ts';
import { isTlsFault } from '../tls.ts';
import type { Address } from './address.ts';

/** While HBase is down the gateway does not fail a request, but retries it for many minutes. */
const ANSWER_MS_MAX = 30_000;

/** What waiting does not mend, though the gateway calls it "Unavailable". */
const LASTING =
  /^(NamespaceNotFound|FailedSanityCheck|Constraint|RequestTooBig)Exception|exceeds limit|region is read only/;

/** A request that would fail again. */
export class HBaseRefusal extends LeisterError {
  /** The server's words. They start with the name of its exception, if it gave one. */
  readonly said: string;

  constructor(where: string, said: string, advice = '') {
    super('HBASE_REFUSED', `HBase at ${where} refused a request: ${said}.${advice && ` ${advice}`}`);
    this.said = said;
  }
}

/** The gateway has failed and does not say why, as it does when a scan throws. */
export class HBaseFault extends UnreachableError {}

export interface Answer {
  readonly status: number;
  readonly text: string;
}

export class Gateway {
  readonly shown: string;
  readonly #base: string;
  readonly #headers: Record<string, string>;
  readonly #secrets: string[] = [];
  readonly #requests = new Set<AbortController>();
  #isClosed = false;

  constructor({ shown, base, login }: Address) {
    this.shown = shown;
    this.#base = base;
    // Compressing would cost the gateway more than the request itself.
    this.#headers = { accept: 'application/json', 'accept-encoding': 'identity', 'x-xsrf-header': 'leister' };
    if (!login) return;
    const token = Buffer.from(`${login.user}:${login.password}`).toString('base64');
    this.#headers.authorization = `Basic ${token}`;
    this.#secrets.push(login.password, token);
  }

  /** Tries once. It gives an answer that is a success, "not modified", or says that no row was found. */
  async send(method: string, path: string, body?: object): Promise<Answer> {
    const answer = await this.#exchange(method, path, body);
    const { status, text } = answer;
    if (status < 300 || status === 304 || (status === 404 && text.startsWith('No rows found'))) return answer;
    throw this.#failureOf(answer);
  }

  /** `field` is a list that the answer must have. */
  listIn<T>({ text }: Answer, field: string): T[] {
    let list: unknown;
    try {
      list = (JSON.parse(text) as Record<string, unknown>)[field];
    } catch {
      if (text.startsWith('{')) throw new UnreachableError(`HBase at ${this.shown}: an answer broke off.`);
    }
    if (Array.isArray(list)) return list as T[];
    throw this.#notGateway(`the answer has no "${field}"`);
  }

  /** Fails the requests under way, and all later ones. */
  close(): void {
    this.#isClosed = true;
    for (const request of this.#requests) request.abort(new Error('the connection was closed'));
  }

  async #exchange(method: string, path: string, body: object | undefined): Promise<Answer> {
    const request = new AbortController();
    const giveUp = (): void => request.abort(new Error(`no answer within ${ANSWER_MS_MAX / 1000} seconds`));
    const timer = setTimeout(giveUp, ANSWER_MS_MAX);
    const init: RequestInit = {
      ...{ method, signal: request.signal, redirect: 'manual', body: body && JSON.stringify(body) },
      headers: body ? { ...this.#headers, 'content-type': 'application/json' } : this.#headers,
    };
    this.#requests.add(request);
    if (this.#isClosed) this.close();
    try {
      const response = await fetch(`${this.#base}/${path}`, init);
      return { status: response.status, text: await response.text() };
    } catch (error) {
      const cause = (error as Error).cause ?? error;
      const said = this.#quoted(cause);
      if (said === 'bad port') throw this.#notGateway('HTTP clients may not use this port');
      if (!isTlsFault(codeOf(cause)))
        throw bugOf(error, this.#secrets) ?? new UnreachableError(`HBase at ${this.shown}: ${said}.`);
      throw new LeisterError(
        'HBASE_REFUSED',
        `Cannot connect to HBase at ${this.shown}: ${said}. Give the REST gateway's HTTP port with hbase://, or its ` +
          'HTTPS port with hbases://, and name a private authority in NODE_EXTRA_CA_CERTS.',
      );
    } finally {
      clearTimeout(timer);
      this.#requests.delete(request);
    }
  }

  #failureOf({ status, text }: Answer): LeisterError {
    // The second line starts a Java stack trace, in which a remote exception has its name twice.
    const thrown = /^.*\r?\n(?:(?:\w+\.)+\w+Exception: )?(?:\w+\.)+(\w+Exception\b.*)/.exec(text)?.[1];
    const said = thrown ? this.#quoted(thrown) : `status ${status}`;
    const refusal = (advice?: string): LeisterError => new HBaseRefusal(this.shown, said, advice);
    if (status === 401)
      return refusal(
        'Give a user and password in the URL, for basic authentication. Kerberos is not supported.',
      );
    if (status === 403) return refusal("Check the user's rights, and that the gateway is not read-only.");
    if (status === 413) return refusal('Let the proxy before the gateway take larger requests.');
    // Any unchecked exception in the gateway is a "Bad request".
    const isLasting = status === 404 || LASTING.test(said) || said.startsWith('IllegalArgument');
    if (thrown && isLasting) return refusal();
    if (!thrown && status < 500 && status !== 408 && status !== 429) return this.#notGateway(said);
    const message = `HBase at ${this.shown}: ${said}.`;
    if (status !== 500) return new UnreachableError(message);
    return new HBaseFault(`${message} If this lasts, see the gateway's log, and check the URL's path.`);
  }

  #notGateway(why: string): LeisterError {
    return new LeisterError(
      'HBASE_REFUSED',
      `${this.shown} does not answer as HBase's REST gateway does (${why}). Check the URL's port and path.`,
    );
  }

  #quoted(error: unknown): string {
    return redactedMessage(error, this.#secrets)
      .split('\n')[0]!
      .slice(0, 300)
      .replace(/[.\s]+$/, '');
  }
}
