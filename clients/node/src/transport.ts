import * as http from 'node:http';
import * as https from 'node:https';
import { text } from 'node:stream/consumers';
import type { SecureContextOptions } from 'node:tls';

import { type Decision, decisionFrom, type Request, unjudged } from './decision';
import { RatewellError, RatewellUnavailableError } from './errors';

export interface Options {
  /** By default RATEWELL_URL, or else http://127.0.0.1:8080. */
  url?: string;
  /** For refund and reset. By default RATEWELL_ADMIN_TOKEN. */
  token?: string;
  /** How long Ratewell may stay silent. 1,000 by default. */
  timeoutMs?: number;
  /** With 'allow', an unavailable Ratewell gives a degraded, allowed decision and no error. */
  onUnavailable?: 'throw' | 'allow';
  /** For an https URL: `ca`, `cert` and `key`. */
  tls?: SecureContextOptions;
}

type Operation = 'check' | 'peek' | 'charge' | 'refund' | 'reset';

// Below the server's own time, so that it never closes a connection as we use it.
const IDLE_MS = 30_000;
const MOST_CONNECTIONS = 128;
const TICKS_PER_TIMEOUT = 10;
// A longer timer would fire at once.
export const LONGEST_TIMER_MS = 2 ** 31 - 1;

function baseOf(url: string): URL {
  if (!/^https?:\/\/[^/]/i.test(url)) {
    throw new TypeError("Ratewell's URL must be like http://127.0.0.1:8080");
  }
  return new URL(url.endsWith('/') ? url : `${url}/`);
}

function parsed(json: string): { limits?: object[]; detail?: string } {
  try {
    return JSON.parse(json) ?? {};
  } catch {
    return {};
  }
}

/** Not a bad certificate or header, which no waiting will mend. */
const isNetworkFault = ({ code }: NodeJS.ErrnoException): boolean => /^E(?!RR_|PROTO)/.test(code ?? '');

/** One HTTP exchange with the server. */
export class Transport {
  readonly #base: URL;
  readonly #protocol: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #token: string | undefined;
  readonly #timeoutMs: number;
  readonly #allowsIfUnavailable: boolean;
  #answers = 0;
  #hasWarned = false;

  constructor({ url, token, timeoutMs = 1000, onUnavailable = 'throw', tls, ...rest }: Options) {
    const [unknown] = Object.keys(rest);
    if (unknown) {
      throw new TypeError(`unknown option '${unknown}'; expected url, token, timeoutMs, onUnavailable or tls. `
        + "A rate goes in the rules or in a request, as in rateLimit({ request: (req) => ({ key, rate }) })");
    }
    if (onUnavailable !== 'throw' && onUnavailable !== 'allow') {
      throw new TypeError("onUnavailable must be 'throw' or 'allow'");
    }
    if (!(timeoutMs > 0 && timeoutMs <= LONGEST_TIMER_MS)) {
      throw new TypeError('timeoutMs must be a number of milliseconds above 0');
    }
    this.#base = baseOf(url ?? (process.env.RATEWELL_URL || 'http://127.0.0.1:8080'));
    this.#protocol = this.#base.protocol === 'https:' ? https : http;
    this.#agent = new this.#protocol.Agent({ keepAlive: true, timeout: IDLE_MS, maxSockets: MOST_CONNECTIONS, ...tls });
    this.#token = (token ?? process.env.RATEWELL_ADMIN_TOKEN)?.trim();
    this.#timeoutMs = timeoutMs;
    this.#allowsIfUnavailable = onUnavailable === 'allow';
  }

  async call(operation: Operation, request: Request): Promise<Decision> {
    // JSON would write NaN as null, which means the default.
    const body = JSON.stringify(request, (_, value: unknown) =>
      (typeof value === 'number' && !Number.isFinite(value) ? String(value) : value));
    try {
      return await this.#exchange(operation, body);
    } catch (error) {
      if (!(error instanceof RatewellUnavailableError && this.#allowsIfUnavailable)) throw error;
      if (!this.#hasWarned) process.emitWarning(`${error.message}; allowing everything until it answers`);
      this.#hasWarned = true;
      return unjudged();
    }
  }

  close(): void {
    this.#agent.destroy();
  }

  async #exchange(operation: Operation, body: string): Promise<Decision> {
    const where = `Ratewell at ${this.#base.origin}`;
    const [response, content] = await this.#post(operation, body).catch((cause: NodeJS.ErrnoException) => {
      const why = cause.message || cause.code;
      throw isNetworkFault(cause)
        ? new RatewellUnavailableError(`${where} is unreachable: ${why}`, { cause })
        : new RatewellError(`${where} cannot be used: ${why}`, 500, { cause });
    });
    const { statusCode: status = 0 } = response;
    const { limits, detail, ...fields } = parsed(content);
    if ((status === 200 || status === 429) && Array.isArray(limits)) {
      this.#answers += 1;
      this.#hasWarned = false;
      return decisionFrom({ ...fields, limits }, response.headers);
    }
    if (!detail && [502, 503, 504].includes(status)) {
      throw new RatewellUnavailableError(`${where} is unreachable: a proxy answered ${status}`);
    }
    this.#answers += 1;
    throw new RatewellError(`${where} answered ${status}: ${detail ?? 'that is no decision; is the URL right?'}`,
      status === 400 || status === 503 ? status : 500);
  }

  #post(operation: Operation, body: string): Promise<[http.IncomingMessage, string]> {
    const headers: http.OutgoingHttpHeaders = { 'Content-Type': 'application/json' };
    if (this.#token && (operation === 'refund' || operation === 'reset')) {
      headers.Authorization = `Bearer ${this.#token}`;
    }
    let watch: NodeJS.Timeout | undefined;
    return new Promise<[http.IncomingMessage, string]>((resolve, reject) => {
      const outgoing = this.#protocol
        .request(new URL(`v1/${operation}`, this.#base), { method: 'POST', agent: this.#agent, headers })
        .on('response', (response) => text(response).then((content) => resolve([response, content]), reject))
        .on('error', reject)
        .end(body);
      watch = this.#watchForSilence(outgoing, () => {
        reject(Object.assign(new Error(`no answer within ${this.#timeoutMs} ms`), { code: 'ETIMEDOUT' }));
        outgoing.destroy();
      });
    }).finally(() => clearInterval(watch));
  }

  /**
   * A busy application must not pass for a silent server, or under 'allow' a flood would switch the
   * limits off. So time is counted in ticks of a running loop, and not in a queue that is moving.
   */
  #watchForSilence(outgoing: http.ClientRequest, giveUp: () => void): NodeJS.Timeout {
    let [ticks, answers, isQueued] = [0, this.#answers, true];
    return setInterval(() => {
      if (isQueued && answers !== this.#answers) [ticks, answers] = [0, this.#answers];
      isQueued = !outgoing.socket;
      ticks += 1;
      if (ticks === TICKS_PER_TIMEOUT) giveUp();
    }, this.#timeoutMs / TICKS_PER_TIMEOUT);
  }
}
