// How to reach a cluster, and the checks that all three connectors share. No message here shows a credential.
import { createPrivateKey } from 'node:crypto';
import { preview, refuse } from '../../base/errors.ts';
import { checkOptions } from '../../base/options.ts';
import { checkChoice } from '../options.ts';
import type { Properties } from './client.ts';

type Pem = string | Uint8Array;

export interface KafkaConnection {
  /** `host:port`, several with commas between them, or a list. */
  readonly brokers: string | readonly string[];
  /** `true` trusts the system's authorities. Certificates and keys are PEM text, not paths. */
  readonly tls?:
    boolean | { readonly ca?: Pem; readonly cert?: Pem; readonly key?: Pem; readonly passphrase?: string };
  readonly sasl?: {
    readonly mechanism: 'plain' | 'scram-sha-256' | 'scram-sha-512';
    readonly username: string;
    readonly password: string;
  };
  /** Further librdkafka properties. Those that the guarantees rest on are refused. */
  readonly config?: Readonly<Record<string, string | number | boolean>>;
}

export interface Settings {
  readonly brokers: string;
  readonly properties: Properties;
  readonly secrets: readonly string[];
}

const RESERVED = new Set([
  ...['bootstrap.servers', 'metadata.broker.list', 'allow.auto.create.topics', 'group.id', 'group.protocol'],
  ...['isolation.level', 'auto.offset.reset', 'enable.partition.eof', 'check.crcs'],
  ...['enable.auto.commit', 'auto.commit.enable', 'enable.auto.offset.store'],
  ...['transactional.id', 'enable.idempotence', 'acks', 'request.required.acks'],
]);

/** `own` names the connector's other options. */
export function settingsOf(what: string, options: KafkaConnection, own: readonly string[]): Settings {
  checkObject(options, ['brokers', 'tls', 'sasl', 'config', ...own], what);
  const { tls = false, sasl, config = {} } = options;
  const brokers = brokersOf(what, options.brokers);
  checkObject(config, undefined, `The "config" of ${what}`);
  for (const [name, value] of Object.entries(config)) {
    if (RESERVED.has(name.replace(/^topic\./, '')) || name.endsWith('_cb'))
      refuse('USAGE', `${what} sets "${name}" itself. Remove it from "config".`);
    if (!['string', 'number', 'boolean'].includes(typeof value))
      refuse('USAGE', `"${name}" in the "config" of ${what} must be text, a number or a boolean.`);
  }
  const properties: Properties = {
    'bootstrap.servers': brokers,
    'security.protocol': (sasl ? 'sasl_' : '') + (tls ? 'ssl' : 'plaintext'),
    ...(typeof tls !== 'boolean' && tlsProperties(what, tls)),
    ...(sasl !== undefined && saslProperties(what, sasl)),
    ...config,
  };
  const secrets = Object.keys(properties).filter((name) =>
    /password|passphrase|secret|key\.pem|\.config$/.test(name),
  );
  return { brokers, properties, secrets: secrets.map((name) => String(properties[name])) };
}

function checkObject(value: unknown, names: readonly string[] | undefined, what: string): void {
  if (typeof value !== 'object' || value === null || Array.isArray(value))
    refuse('USAGE', `${what} takes an object${names ? ` with ${names.join(', ')}` : ''}.`);
  if (names) checkOptions(value, names, what);
}

function brokersOf(what: string, brokers: unknown): string {
  const given: unknown[] = typeof brokers === 'string' ? brokers.split(',') : [brokers].flat();
  const list = given.map((one) => (typeof one === 'string' ? one.trim() : ''));
  if (list.length > 0 && list.every((one) => /^([\w.-]+|\[[\da-f:.]+\])(:\d{1,5})?$/i.test(one)))
    return list.join(',');
  return refuse(
    'USAGE',
    `The "brokers" of ${what} must be host:port, or a list of those. A user and password go in "sasl".`,
  );
}

function tlsProperties(what: string, tls: Exclude<KafkaConnection['tls'], boolean | undefined>): Properties {
  checkObject(tls, ['ca', 'cert', 'key', 'passphrase'], `The "tls" of ${what}`);
  const properties: Properties = {};
  for (const [option, name] of [
    ['ca', 'ssl.ca.pem'],
    ['cert', 'ssl.certificate.pem'],
    ['key', 'ssl.key.pem'],
  ] as const) {
    const given = tls[option];
    if (given === undefined) continue;
    const text = given instanceof Uint8Array ? Buffer.from(given).toString() : given;
    if (typeof text !== 'string' || !text.includes('-----BEGIN '))
      refuse(
        'USAGE',
        `"tls.${option}" of ${what} must be PEM text, not a path. Read the file with readFileSync.`,
      );
    properties[name] = text;
  }
  if (tls.passphrase !== undefined) properties['ssl.key.password'] = String(tls.passphrase);
  try {
    // The client would not say what is wrong, and would ask the terminal for a missing passphrase.
    const key = properties['ssl.key.pem'] as string | undefined;
    if (key) createPrivateKey({ key, passphrase: String(tls.passphrase ?? '') });
  } catch {
    refuse('USAGE', `"tls.key" of ${what} is not a private key, or "tls.passphrase" does not open it.`);
  }
  return properties;
}

function saslProperties(what: string, sasl: NonNullable<KafkaConnection['sasl']>): Properties {
  checkObject(sasl, ['mechanism', 'username', 'password'], `The "sasl" of ${what}`);
  for (const field of ['mechanism', 'username', 'password'] as const) {
    if (typeof sasl[field] !== 'string' || sasl[field] === '')
      refuse('USAGE', `"sasl.${field}" of ${what} is missing, or is not text.`);
  }
  const mechanism = sasl.mechanism.toLowerCase();
  checkChoice(what, 'sasl.mechanism', mechanism, ['plain', 'scram-sha-256', 'scram-sha-512']);
  return {
    'sasl.mechanism': mechanism.toUpperCase(),
    'sasl.username': sasl.username,
    'sasl.password': sasl.password,
  };
}

export function checkTopic(what: string, option: string, topic: unknown): string {
  if (typeof topic === 'string' && /^[\w.-]{1,249}$/.test(topic)) return topic;
  return refuse(
    'USAGE',
    `The "${option}" of ${what} is ${preview(topic)}. A topic's name has letters, digits, ".", "_" and "-".`,
  );
}

export function topicsOf(what: string, topic: unknown): string[] {
  const topics: unknown[] = Array.isArray(topic) && topic.length > 0 ? topic : [topic];
  return [...new Set(topics.map((one) => checkTopic(what, 'topic', one)))];
}

export function checkText(what: string, option: string, value: unknown): void {
  if (typeof value !== 'string' || value === '')
    refuse('USAGE', `The "${option}" of ${what} must be text that is not empty, not ${preview(value)}.`);
}

export function checkFunction(what: string, option: string, value: unknown): void {
  if (value !== undefined && typeof value !== 'function')
    refuse('USAGE', `The "${option}" of ${what} must be a function, not ${preview(value)}.`);
}
