import * as http from 'node:http';
import * as https from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout } from 'node:timers/promises';
import type { SecureContextOptions } from 'node:tls';

import { type Decision, decisionFrom, type Request, unjudged } from './decision';
import { RatewellError, RatewellUnavailableError } from './errors';

export interface Options {
  /** By default RATEWELL_URL, or else http://127.0.0.1:8080. */
  url?: string;
  /** For refund and reset. By default RATEWELL_ADMIN_TOKEN. */
  token?: string;
  /** For each call. 1,000 by default. */
  timeoutMs?: number;
  /** With 'allow', an unavailable Ratewell gives a degraded, allowed decision and no error. */
  onUnavailable?: 'throw' | 'allow';
  /** For an https URL: `ca`, `cert` and `key`. */
  tls?: SecureContextOptions;
}

export interface AcquireOptions {
  /** The longest to wait for admission. */
  timeoutMs: number;
  signal?: AbortSignal;
}

type Operation = 'check' | 'peek' | 'charge' | 'refund' | 'reset';

// Below the server's own time, so that it never closes a connection as we use it.
const IDLE_MS = 30_000;
const MOST_CONNECTIONS = 128;
// A longer timer would fire at once.
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export async function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  for (let left = milliseconds; left > 0; left -= LONGEST_TIMER_MS) {
    await setTimeout(Math.min(left, LONGEST_TIMER_MS), undefined, { signal });
  }
}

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

/** Calls a Ratewell server, on connections that it keeps. No call is ever sent twice. */
export class Ratewell {
  readonly #base: URL;
  readonly #transport: typeof http | typeof https;
  readonly #agent: http.Agent;
  readonly #token: string | undefined;
  readonly #timeoutMs: number;
  readonly #allowsIfUnavailable: boolean;

  constructor({ url, token, timeoutMs = 1000, onUnavailable = 'throw', tls }: Options = {}) {
    if (onUnavailable !== 'throw' && onUnavailable !== 'allow') {
      throw new TypeError("onUnavailable must be 'throw' or 'allow'");
    }
    if (!(timeoutMs > 0 && timeoutMs <= LONGEST_TIMER_MS)) {
      throw new TypeError('timeoutMs must be a number of milliseconds above 0');
    }
    this.#base = baseOf(url ?? (process.env.RATEWELL_URL || 'http://127.0.0.1:8080'));
    this.#transport = this.#base.protocol === 'https:' ? https : http;
    this.#agent = new this.#transport.Agent({ keepAlive: true, timeout: IDLE_MS, maxSockets: MOST_CONNECTIONS, ...tls });
    this.#token = (token ?? process.env.RATEWELL_ADMIN_TOKEN)?.trim();
    this.#timeoutMs = Math.ceil(timeoutMs);
    this.#allowsIfUnavailable = onUnavailable === 'allow';
  }

  /** Decides, and charges every limit that applies or none. */
  check(request: Request): Promise<Decision> {
    return this.#call('check', request);
  }

  /** What `check` would say. Charges nothing. */
  peek(request: Request): Promise<Decision> {
    return this.#call('peek', request);
  }

  /** Records a cost that is already spent, even if that leaves a debt. */
  charge(request: Request): Promise<Decision> {
    return this.#call('charge', request);
  }

  /** Gives a cost back. */
  refund(request: Request): Promise<Decision> {
    return this.#call('refund', request);
  }

  /** Forgets the request's subject. */
  reset(request: Request): Promise<Decision> {
    return this.#call('reset', request);
  }

  /**
   * Checks until admitted, then waits out any delay. Returns the denial as soon as it is clear that
   * admission would take longer than `timeoutMs`.
   */
  async acquire(request: Request, options: AcquireOptions): Promise<Decision> {
    if (!(options?.timeoutMs >= 0)) throw new TypeError('acquire needs { timeoutMs }, the longest to wait');
    const deadline = performance.now() + options.timeoutMs;
    for (;;) {
      options.signal?.throwIfAborted();
      const decision = await this.check(request);
      if (decision.allowed) {
        await sleep(decision.delayMs, options.signal);
        return { ...decision, delayMs: 0 };
      }
      const wait = decision.retryAfterMs;
      if (wait === null || performance.now() + wait > deadline) return decision;
      await sleep(wait, options.signal);
    }
  }

  /** Closes the connections. Idle ones do not keep a process alive. */
  close(): void {
    this.#agent.destroy();
  }

  async #call(operation: Operation, request: Request): Promise<Decision> {
    // JSON would write NaN as null, which means the default.
    const body = JSON.stringify(request, (_, value: unknown) =>
      (typeof value === 'number' && !Number.isFinite(value) ? String(value) : value));
    try {
      return await this.#exchange(operation, body);
    } catch (error) {
      if (error instanceof RatewellUnavailableError && this.#allowsIfUnavailable) return unjudged();
      throw error;
    }
  }

  async #exchange(operation: Operation, body: string): Promise<Decision> {
    const where = `Ratewell at ${this.#base.origin}`;
    const signal = AbortSignal.timeout(this.#timeoutMs);
    const [response, content] = await this.#post(operation, body, signal).catch((cause: NodeJS.ErrnoException) => {
      const why = signal.aborted ? `no answer within ${this.#timeoutMs} ms` : cause.message || cause.code;
      throw new RatewellUnavailableError(`${where} is unreachable: ${why}`, { cause });
    });
    const { statusCode: status = 0 } = response;
    const reply = parsed(content);
    if ((status === 200 || status === 429) && Array.isArray(reply.limits)) {
      return decisionFrom({ ...reply, limits: reply.limits }, response.headers);
    }
    const Kind = [502, 503, 504].includes(status) ? RatewellUnavailableError : RatewellError;
    throw new Kind(`${where} answered ${status}: ${reply.detail ?? 'that is no decision; is the URL right?'}`);
  }

  #post(operation: Operation, body: string, signal: AbortSignal): Promise<[http.IncomingMessage, string]> {
    const headers: http.OutgoingHttpHeaders = { 'Content-Type': 'application/json' };
    if (this.#token && (operation === 'refund' || operation === 'reset')) {
      headers.Authorization = `Bearer ${this.#token}`;
    }
    return new Promise((resolve, reject) => {
      signal.onabort = () => reject(signal.reason);
      this.#transport
        .request(new URL(`v1/${operation}`, this.#base), { method: 'POST', agent: this.#agent, headers, signal })
        .on('response', (response) => text(response).then((content) => resolve([response, content]), reject))
        .on('error', reject)
        .end(body);
    });
  }
}
