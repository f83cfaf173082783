import { refuse } from '../../../base/errors.ts';

export interface Address {
  readonly host: string;
  readonly port: number;
}

const DEFAULT_PORT = 6627;

export const addressText = ({ host, port }: Address): string =>
  host.includes(':') ? `[${host}]:${port}` : `${host}:${port}`;

export const isLoopback = (host: string): boolean => /^(localhost|127\.[\d.]+|\[?::1\]?)$/i.test(host);

/** Reads `HOST[:PORT]`, or several with commas between. */
export function parseAddresses(text: string): Address[] {
  return text.split(',').map((one) => {
    const [, name, ip, digits] = /^(?:([\w.-]+)|\[([\da-f:.]+)\])(?::(\d+))?$/i.exec(one.trim()) ?? [];
    const [host, port] = [name ?? ip, Number(digits ?? DEFAULT_PORT)];
    if (host !== undefined && port > 0 && port < 2 ** 16) return { host, port };
    // The text is not repeated, since it may be the state's URL, with a password.
    refuse(
      'USAGE',
      `--nimbus takes HOST:PORT, such as nimbus1:${DEFAULT_PORT}, or several with commas between. It is not a URL.`,
    );
  });
}
