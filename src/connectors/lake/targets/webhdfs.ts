// HDFS through its REST API. The NameNode answers for names, and sends a client to a DataNode for bytes.
import * as http from 'node:http';
import * as https from 'node:https';
import { userInfo } from 'node:os';
import { posix } from 'node:path';
import { text as textOf } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { codeOf, isLeisterError, LeisterError, refuse, UnreachableError } from '../../../base/errors.ts';
import { pieces } from '../../../base/pieces.ts';
import { bugOf } from '../../../io/bug.ts';
import { redactedMessage } from '../../../io/redact.ts';
import { isTlsFault } from '../../../io/tls.ts';
import { Missing, SILENCE_MS_MAX, watched, type ServerUrl, type Target } from './target.ts';

const DELETES_AT_ONCE = 8;
/** The exceptions that waiting does not mend. Hadoop gives nearly all others the same status, 403. */
const LASTING =
  /^(AccessControl|Authori[sz]ation|Security|InvalidToken|IllegalArgument|InvalidPath|UnsupportedOperation|ParentNotDirectory|FileAlreadyExists|PathComponentTooLong|MaxDirectoryItemsExceeded|\w*Quota\w*Exceeded)/;

interface Answers {
  boolean: boolean;
  FileStatuses: { FileStatus: { pathSuffix: string; length: number }[] };
  RemoteException?: { exception: string; message?: string };
}

export function webHdfsTarget(url: ServerUrl): Target {
  const { shown, isSecure, query } = url;
  const agents = {
    'http:': new http.Agent({ keepAlive: true }),
    'https:': new https.Agent({ keepAlive: true }),
  };
  const host = /:\d+$/.test(url.host) ? url.host : `${url.host}:${isSecure ? 9871 : 9870}`;
  const login: Record<string, string> = query.delegation
    ? { delegation: query.delegation }
    : { 'user.name': url.user ?? (process.env.HADOOP_USER_NAME || userInfo().username) };
  const pathOf = (name: string): string => posix.join('/', ...url.folders, name);
  let isClosed = false;

  function stop(why: string): never {
    refuse('OUTPUT_UNWRITABLE', `Cannot write ${shown}: ${why}`);
  }

  const saidBy = (error: unknown): string =>
    redactedMessage(error, [query.delegation]).split('\n')[0]!.replace(/\.$/, '');

  function fail(error: unknown): never {
    if (error instanceof Missing || isLeisterError(error)) throw error;
    if (isTlsFault(codeOf(error))) {
      stop(
        `${saidBy(error)}. Give the NameNode's HTTP port with webhdfs://, or its HTTPS port with swebhdfs://, ` +
          'and name a private authority in NODE_EXTRA_CA_CERTS.',
      );
    }
    throw bugOf(error, [query.delegation]) ?? new UnreachableError(`${shown}: ${saidBy(error)}.`);
  }

  async function send(
    method: string,
    to: URL,
    body?: AsyncIterable<Uint8Array>,
  ): Promise<http.IncomingMessage> {
    if (isClosed) throw new Error('it was closed');
    const isTls = to.protocol === 'https:';
    const request = (isTls ? https : http).request(to, {
      method,
      agent: agents[isTls ? 'https:' : 'http:'],
      timeout: SILENCE_MS_MAX,
      headers: { 'content-type': 'application/octet-stream', 'x-xsrf-header': 'leister' },
    });
    request.on('timeout', () => request.destroy(new Error(`${to.host} does not answer`)));
    const response = await new Promise<http.IncomingMessage>((resolve, reject) => {
      request.on('response', resolve).on('error', reject);
      if (body) pipeline(body, request).catch(reject);
      else request.end();
    });
    if (response.statusCode! < 400) return response;
    const text = await textOf(response).finally(() => request.destroy());
    throw refusalOf(response.statusCode!, text);
  }

  function refusalOf(status: number, text: string): Error {
    const remote = parsed(text)?.RemoteException;
    if (remote?.exception === 'FileNotFoundException') return new Missing();
    const said = remote ? saidBy(`${remote.exception}: ${remote.message ?? ''}`) : `status ${status}`;
    if (status === 401 && !remote)
      stop('the server asks for a login. Kerberos is not supported, so add ?delegation=TOKEN to the URL.');
    if (remote ? !LASTING.test(remote.exception) : status >= 500) return new Error(said);
    const advice = remote
      ? "Check the user, and the folder's path, permissions and quota."
      : "Check that the URL has the NameNode's HTTP port.";
    return new LeisterError(
      'OUTPUT_UNWRITABLE',
      `Cannot write ${shown}: the server answered ${said}. ${advice}`,
    );
  }

  function call(method: string, op: string, name: string, more = {}): Promise<http.IncomingMessage> {
    const path = pathOf(name).split('/').map(encodeURIComponent).join('/');
    const search = Object.entries({ op, ...login, ...more }).map(
      ([key, value]) => `${key}=${encodeURIComponent(value)}`,
    );
    return send(
      method,
      new URL(`http${isSecure ? 's' : ''}://${host}/webhdfs/v1${path}?${search.join('&')}`),
    );
  }

  async function ask(method: string, op: string, name: string, more = {}): Promise<Answers> {
    const answer = parsed(await textOf(await call(method, op, name, more)));
    return (
      answer ?? stop("the server does not speak WebHDFS. Check that the URL has the NameNode's HTTP port.")
    );
  }

  function dataNodeOf(response: http.IncomingMessage): URL {
    response.resume();
    const { location = '' } = response.headers;
    // Over plain HTTP the token and the rows would be open to all.
    if (URL.canParse(location) && (!isSecure || location.startsWith('https:'))) return new URL(location);
    stop(
      `the server named no DataNode${isSecure ? ' with HTTPS' : ''}. Check that the URL is the NameNode's.`,
    );
  }

  function unlessMissing<T, U>(work: Promise<T>, otherwise: U): Promise<T | U> {
    return work.catch((error: unknown) => (error instanceof Missing ? otherwise : fail(error)));
  }

  const has = (name: string): Promise<boolean> =>
    unlessMissing(ask('GET', 'GETFILESTATUS', name).then(Boolean), false);
  const remove = (name: string): Promise<unknown> => unlessMissing(ask('DELETE', 'DELETE', name), false);

  return {
    async put(name, bytes, draft) {
      const source = watched(bytes);
      try {
        // Without SYNC_BLOCK, a DataNode does not sync a closed file to its disk.
        const node = dataNodeOf(await call('PUT', 'CREATE', draft, { createflag: 'CREATE,SYNC_BLOCK' }));
        const created = (await send('PUT', node, source.bytes)).resume();
        if (created.statusCode !== 201) throw new Error(`a DataNode answered ${created.statusCode}`);
        const folder = posix.dirname(name);
        if (folder !== posix.dirname(draft)) await ask('PUT', 'MKDIRS', folder);
        // A rename never replaces a file, and does not say why it has failed.
        if ((await ask('PUT', 'RENAME', draft, { destination: pathOf(name) })).boolean) return true;
        if (!(await has(name))) throw new Missing();
        await remove(draft);
        return false;
      } catch (error) {
        source.rethrow();
        // A run that opens the folder clears away the drafts of the one before it.
        return fail(error instanceof Missing ? new Error(`${name} was removed meanwhile`) : error);
      }
    },
    has,
    async *get(name) {
      try {
        const response = await call('GET', 'OPEN', name);
        // A gateway such as HttpFS gives the bytes itself.
        yield* response.statusCode === 200 ? response : await send('GET', dataNodeOf(response));
      } catch (error) {
        fail(error);
      }
    },
    async list(folder) {
      const answer = await unlessMissing(ask('GET', 'LISTSTATUS', folder), undefined);
      const files = answer?.FileStatuses.FileStatus ?? [];
      return files.map(({ pathSuffix, length }) => ({ name: pathSuffix, bytes: length }));
    },
    async remove(names) {
      for (const some of pieces(names, () => 1, DELETES_AT_ONCE)) await Promise.all(some.map(remove));
    },
    close() {
      isClosed = true;
      for (const agent of Object.values(agents)) agent.destroy();
    },
  };
}

function parsed(text: string): Answers | undefined {
  try {
    return JSON.parse(text) as Answers;
  } catch {
    return undefined;
  }
}
