import { setMaxListeners } from 'node:events';
import type * as Sdk from '@aws-sdk/client-s3';
import { codeOf, LeisterError, refuse, UnreachableError } from '../../../base/errors.ts';
import { pieces } from '../../../base/pieces.ts';
import { bugOf } from '../../../io/bug.ts';
import { loadPeer } from '../../../io/peer.ts';
import { redactedMessage } from '../../../io/redact.ts';
import { isTlsFault } from '../../../io/tls.ts';
import { Missing, SILENCE_MS_MAX, type Bytes, type Listed, type ServerUrl, type Target } from './target.ts';

/** S3 takes 10,000 parts of at least 5 MiB. */
const PART_BYTES = 8 << 20;
const KEYS_PER_DELETE = 1000;
/** Answers with a status below 500 after which another try may pass. */
const PASSING = /^(RequestTimeout|SlowDown|ConditionalRequestConflict|OperationAborted|NoSuchUpload)$/;

const statusOf = (error: unknown): number | undefined =>
  (error as Partial<Sdk.S3ServiceException> | undefined)?.$metadata?.httpStatusCode;

export async function s3Target(url: ServerUrl): Promise<Target> {
  const sdk = await loadPeer<typeof Sdk>('@aws-sdk/client-s3', 'S3', () => import('@aws-sdk/client-s3'));
  const client = new sdk.S3(configOf(url));
  const closed = new AbortController();
  setMaxListeners(0, closed.signal);
  const options = { abortSignal: closed.signal };
  const Bucket = url.host;
  const keyOf = (name: string): string => [...url.folders, name].join('/');
  const object = (name: string): { Bucket: string; Key: string } => ({ Bucket, Key: keyOf(name) });
  const fail = (error: unknown): never => {
    throw failureOf(error, url.shown);
  };
  const isNew = (request: Promise<unknown>): Promise<boolean> =>
    request.then(
      () => true,
      (error: unknown) => (statusOf(error) === 412 ? false : fail(error)),
    );

  async function putParts(name: string, parts: AsyncIterable<Buffer>): Promise<boolean> {
    const { UploadId } = await client.createMultipartUpload(object(name), options).catch(fail);
    const upload = { ...object(name), UploadId };
    const Parts: Sdk.CompletedPart[] = [];
    let isMade = false;
    try {
      for await (const Body of parts) {
        const PartNumber = Parts.length + 1;
        const { ETag } = await client.uploadPart({ ...upload, PartNumber, Body }, options).catch(fail);
        Parts.push({ ETag, PartNumber });
      }
      const whole = { ...upload, MultipartUpload: { Parts }, IfNoneMatch: '*' };
      return (isMade = await isNew(client.completeMultipartUpload(whole, options)));
    } finally {
      if (!isMade) await client.abortMultipartUpload(upload, options).catch(() => {});
    }
  }

  return {
    async put(name, bytes) {
      const parts = partsOf(bytes);
      try {
        const Body = (await parts.next()).value!;
        if (Body.length < PART_BYTES)
          return await isNew(client.putObject({ ...object(name), Body, IfNoneMatch: '*' }, options));
        return await putParts(name, withFirst(Body, parts));
      } finally {
        await parts.return(undefined);
      }
    },
    has: (name) =>
      client.headObject(object(name), options).then(
        () => true,
        (error: unknown) => (statusOf(error) === 404 ? false : fail(error)),
      ),
    async *get(name) {
      try {
        const { Body } = await client.getObject(object(name), options);
        yield* Body as AsyncIterable<Buffer>;
      } catch (error) {
        if ((error as Error).name === 'NoSuchKey') throw new Missing();
        fail(error);
      }
    },
    async list(folder) {
      const Prefix = `${keyOf(folder)}/`;
      const listed: Listed[] = [];
      let ContinuationToken: string | undefined;
      do {
        const page = await client.listObjectsV2({ Bucket, Prefix, ContinuationToken }, options).catch(fail);
        for (const { Key, Size } of page.Contents ?? [])
          listed.push({ name: Key!.slice(Key!.lastIndexOf('/') + 1), bytes: Size! });
        ContinuationToken = page.IsTruncated ? page.NextContinuationToken : undefined;
      } while (ContinuationToken);
      return listed;
    },
    async remove(names) {
      for (const some of pieces(names, () => 1, KEYS_PER_DELETE)) {
        const Delete = { Objects: some.map((name) => ({ Key: keyOf(name) })), Quiet: true };
        const { Errors = [] } = await client.deleteObjects({ Bucket, Delete }, options).catch(fail);
        const [first] = Errors.filter(({ Code }) => Code !== 'NoSuchKey');
        if (!first) continue;
        const httpStatusCode = first.Code === 'AccessDenied' ? 403 : 500;
        fail(Object.assign(new Error(first.Message), { name: first.Code, $metadata: { httpStatusCode } }));
      }
    },
    close() {
      closed.abort();
      client.destroy();
    },
  };
}

function configOf({ query }: ServerUrl): Sdk.S3ClientConfig {
  const { env } = process;
  const endpoint = query.endpoint ?? (env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || undefined);
  if (endpoint !== undefined && !(/^https?:\/\/[^@]+$/i.test(endpoint) && URL.canParse(endpoint)))
    refuse('USAGE', 'The S3 endpoint of writeFiles must be a URL such as http://localhost:9000.');
  return {
    endpoint,
    region: query.region ?? (env.AWS_REGION || env.AWS_DEFAULT_REGION || (endpoint && 'us-east-1')),
    // Other servers than Amazon's seldom have a host name for each bucket, or its newer checksums.
    forcePathStyle: endpoint !== undefined,
    requestChecksumCalculation: 'WHEN_REQUIRED',
    responseChecksumValidation: 'WHEN_REQUIRED',
    requestHandler: { connectionTimeout: SILENCE_MS_MAX, socketTimeout: SILENCE_MS_MAX },
  };
}

/** Parts of one size, which some servers insist on. The last is shorter, and is empty only if it is the first. */
async function* partsOf(bytes: Bytes): AsyncGenerator<Buffer, undefined> {
  let held: Uint8Array[] = [];
  let length = 0;
  let isFirst = true;
  for await (const piece of bytes) {
    held.push(piece);
    length += piece.length;
    if (length < PART_BYTES) continue;
    let rest = Buffer.concat(held);
    for (; rest.length >= PART_BYTES; rest = rest.subarray(PART_BYTES)) yield rest.subarray(0, PART_BYTES);
    [held, length, isFirst] = [[rest], rest.length, false];
  }
  if (length > 0 || isFirst) yield Buffer.concat(held);
}

async function* withFirst<T>(first: T, rest: AsyncIterable<T>): AsyncGenerator<T> {
  yield first;
  yield* rest;
}

/** The client's error is not kept as a cause, since it holds the signed request. */
function failureOf(error: unknown, shown: string): LeisterError {
  const { AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN } = process.env;
  const secrets = [AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN];
  const said = redactedMessage(error, secrets).split('\n')[0]!.replace(/\.$/, '');
  const { name } = error as Error;
  const status = statusOf(error);
  const stop = (why: string): LeisterError =>
    new LeisterError('OUTPUT_UNWRITABLE', `Cannot write ${shown}: ${why}`);
  if (name === 'CredentialsProviderError' || name === 'TokenProviderError')
    return stop(`${said}. Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.`);
  if (name === 'NoSuchBucket') return stop('there is no such bucket. Create it first.');
  if (status === 301 || (status === undefined && /region/i.test(said) && codeOf(error) === undefined))
    return stop(`${said}. Set AWS_REGION to the bucket's region, or add ?region=NAME to the URL.`);
  if (isTlsFault(codeOf(error)))
    return stop(`${said}. Check the endpoint, and name a private authority in NODE_EXTRA_CA_CERTS.`);
  if (status === 501) return stop(`${said}. The server must accept If-None-Match on a put.`);
  const isRefusal = status !== undefined && status >= 300 && status < 500 && status !== 408 && status !== 429;
  // With a status, it is an answer that the client could not make sense of.
  const bug = status === undefined && bugOf(error, secrets);
  if (bug) return bug;
  if (!isRefusal || PASSING.test(name)) return new UnreachableError(`${shown}: ${said}.`);
  const advice =
    status === 403
      ? 'Check the credentials, and that they may list the bucket and put, get and delete objects in it.'
      : 'Check the bucket, the region and the endpoint.';
  return stop(`the server answered ${status} ${name}: ${said}. ${advice}`);
}
