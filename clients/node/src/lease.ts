import type { Request, Result } from './decision';
import { RatewellError } from './errors';
import type { CallFields, Transport } from './transport';

const DEFAULT_TTL_MS = 60_000;
const RETRY_MS = 1000;

/** Keeps a reservation open until it is settled. Its timers do not keep the process alive. */
export class Lease {
  #expiresAt: number;
  readonly #transport: Transport;
  readonly #request: CallFields;
  readonly #ttlMs: number;
  /** Nothing was taken, as under an exemption, so nothing can be lost. */
  readonly #isEmpty: boolean;
  readonly #renewals: NodeJS.Timeout;

  /** The request has the reservation's id. `taken` is its result, if that arrived. */
  constructor(transport: Transport, request: Request, taken?: Result) {
    const ttlMs = taken?.ttl_ms ?? DEFAULT_TTL_MS;
    this.#isEmpty = taken?.limits.length === 0 && !taken.degraded;
    this.#transport = transport;
    this.#request = { ...request, cost: undefined, ttl: `${ttlMs}ms`, after: undefined };
    this.#ttlMs = ttlMs;
    this.#expiresAt = performance.now() + ttlMs;
    // Two in a row may fail.
    this.#renewals = setInterval(() => this.#renew(), ttlMs / 3).unref();
  }

  get isLost(): boolean {
    return !this.#isEmpty && performance.now() >= this.#expiresAt;
  }

  /** If Ratewell fails, this goes on trying for a `ttl`. It rejects only for a real cost that is malformed. */
  async settle(real: Request = {}): Promise<void> {
    clearInterval(this.#renewals);
    const deadline = performance.now() + this.#ttlMs;
    try {
      await this.#trySettling(real, deadline);
    } catch (error) {
      await this.#trySettling({}, deadline).catch(() => {});
      throw error;
    }
  }

  #renew(): void {
    const expiresAt = performance.now() + this.#ttlMs;
    this.#transport.call({ ...this.#request, call: 'renew' }).then(({ applied, limits }) => {
      if (applied !== undefined) this.#expiresAt = applied || limits.length === 0 ? expiresAt : 0;
    }, () => {});
  }

  async #trySettling(real: Request, deadline: number): Promise<void> {
    try {
      const attributes = { ...this.#request.attributes, ...real.attributes };
      const { applied, limits } = await this.#transport.call({ ...this.#request, ...real, attributes, call: 'settle' });
      if (applied === false && real.attributes && limits.length > 0 && !this.#isEmpty) {
        process.emitWarning('a reservation had already ended, or its attributes were changed to another subject');
        return await this.#trySettling({}, deadline);
      }
      if (applied !== undefined) return;
    } catch (error) {
      if (!(error instanceof RatewellError && error.status === 503)) throw error;
    }
    if (performance.now() > deadline) return process.emitWarning('Ratewell did not answer, so a reservation was left to expire');
    setTimeout(() => this.#trySettling(real, deadline).catch(() => {}), Math.min(RETRY_MS, this.#ttlMs / 3)).unref();
  }
}
