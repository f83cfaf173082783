// Reads the `target` of `writeFiles`. No message repeats a URL as it was given, since it may hold a secret.
import { preview, refuse } from '../../../base/errors.ts';
import { absolute, shown } from '../../files/paths.ts';
import type { ServerUrl, Target } from './target.ts';

export interface Address {
  /** For messages, without secrets. */
  readonly shown: string;
  /** The most bytes that a name in it may have. */
  readonly nameBytesMax: number;
  open(): Promise<Target>;
}

/** The longest key of S3, and the longest path of macOS. */
const PATH_BYTES_MAX = 1023;

const FORMS = {
  s3: 's3://bucket/folder?region=NAME&endpoint=URL. Credentials come from the environment, as for other AWS programs',
  webhdfs: 'webhdfs://user@namenode:9870/folder?delegation=TOKEN, where user and token may be left out',
};

export const schemeOf = (target: unknown): string | undefined =>
  typeof target === 'string' ? /^\s*([a-z][a-z\d+.-]+):\/\//i.exec(target)?.[1]!.toLowerCase() : undefined;

export function addressOf(target: unknown): Address {
  if (typeof target !== 'string' || target === '' || target.includes('\0')) {
    const given = typeof target === 'object' && target ? 'an object' : preview(target);
    refuse('USAGE', `writeFiles needs a folder's path or URL as a string, but was given ${given}.`);
  }
  const scheme = schemeOf(target);
  if (scheme === undefined) {
    const path = absolute(target, 'writeFiles');
    return address(shown(path), path, async () => (await import('./local.ts')).localTarget(path));
  }
  if (scheme === 's3') {
    const url = parse(target, scheme, ['region', 'endpoint'], FORMS.s3);
    if (url.user !== undefined || url.host.includes(':')) refuseForm(FORMS.s3);
    return address(url.shown, url.folders.join('/'), async () => (await import('./s3.ts')).s3Target(url));
  }
  if (scheme === 'webhdfs' || scheme === 'swebhdfs') {
    const url = parse(target, scheme, ['delegation'], FORMS.webhdfs);
    if (!URL.canParse(`http://${url.host}`)) refuseForm(FORMS.webhdfs);
    const open = async (): Promise<Target> => (await import('./webhdfs.ts')).webHdfsTarget(url);
    return address(url.shown, url.folders.join('/'), open);
  }
  const advice = /^s3[an]$/.test(scheme)
    ? 'Write s3:// instead.'
    : scheme === 'hdfs'
      ? "Write webhdfs:// instead, with the NameNode's HTTP port, which is usually 9870."
      : 'Give a path, an s3:// URL or a webhdfs:// URL.';
  refuse('USAGE', `writeFiles cannot write to a ${scheme}:// URL. ${advice}`);
}

function address(shown: string, prefix: string, open: Address['open']): Address {
  return { shown, nameBytesMax: PATH_BYTES_MAX - Buffer.byteLength(prefix) - 1, open };
}

function parse(text: string, scheme: string, parameters: readonly string[], form: string): ServerUrl {
  const [, user, host, path = '', search] =
    /^\w+:\/\/(?:([\w.$-]+)@)?([\w.-]+(?::\d+)?|\[[\da-f:]+\](?::\d+)?)(\/[^?]*)?(?:\?(.*))?$/i.exec(text) ??
    [];
  const folders = path.split('/').filter(Boolean);
  const query = Object.fromEntries(new URLSearchParams(search));
  const isOdd = folders.some((folder) => /^\.\.?$/.test(folder));
  if (!host || isOdd || Object.keys(query).some((name) => !parameters.includes(name))) refuseForm(form);
  const shown = `${scheme}://${[host, ...folders].join('/')}`;
  return { shown, isSecure: scheme === 'swebhdfs', user, host, folders, query };
}

function refuseForm(form: string): never {
  refuse('USAGE', `The URL given to writeFiles must have the form ${form}.`);
}
