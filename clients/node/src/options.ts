import type { SecureContextOptions } from 'node:tls';

export interface Embedded {
  /** A rules file. */
  rules?: string;
  /** A Redis URL. By default state is in the helper's memory, and on disk. */
  store?: string;
  /** Says which processes share a helper and its state. By default, those in one folder. */
  name?: string;
}

export interface Options {
  /** One or several, or unix:PATH. By default RATEWELL_URL, or else http://127.0.0.1:8080. */
  url?: string | readonly string[];
  /** Runs Ratewell as a helper of this application, in place of a server at `url`. */
  embedded?: boolean | Embedded;
  /** For refund, reset and overrides. By default RATEWELL_ADMIN_TOKEN. */
  token?: string;
  /** How long Ratewell may stay silent. 1,000 by default. */
  timeoutMs?: number;
  /** With 'allow', an unavailable Ratewell gives a degraded, allowed decision and no error. */
  onUnavailable?: 'throw' | 'allow';
  /** For an https URL: `ca`, `cert` and `key`. */
  tls?: SecureContextOptions;
}

export const OPTION_NAMES = ['url', 'embedded', 'token', 'timeoutMs', 'onUnavailable', 'tls'];

// A longer timer would fire at once.
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function rejectUnknown(options: object, known: string[]): void {
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown) throw new TypeError(`unknown option '${unknown}'; expected one of: ${known.join(', ')}`);
}

export function validate(options: Options): void {
  rejectUnknown(options, OPTION_NAMES);
  const { url, embedded, timeoutMs = 1, onUnavailable = 'throw' } = options;
  if (onUnavailable !== 'throw' && onUnavailable !== 'allow') {
    throw new TypeError("onUnavailable must be 'throw' or 'allow'");
  }
  if (!(timeoutMs > 0 && timeoutMs <= LONGEST_TIMER_MS)) {
    throw new TypeError('timeoutMs must be a number of milliseconds above 0');
  }
  if (embedded && url) throw new TypeError('give url or embedded, not both');
  if (embedded && embedded !== true && typeof embedded !== 'object') {
    throw new TypeError('embedded must be true, or like { rules, store, name }');
  }
}

export function urlsOf({ url }: Options): string[] {
  const given = url ?? (process.env.RATEWELL_URL || 'http://127.0.0.1:8080');
  const urls = (typeof given === 'string' ? given.split(',') : given).map((each) => each.trim()).filter(Boolean);
  if (urls.length === 0 || !urls.every((each) => /^(https?:\/\/[^/]|unix:.)/i.test(each))) {
    throw new TypeError("Ratewell's URL must be like http://127.0.0.1:8080 or unix:/run/ratewell.sock");
  }
  return urls;
}
