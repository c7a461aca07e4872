import { randomUUID } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';

import { type Decision, decisionFrom, type Request, type Result } from './decision';
import { RatewellDeniedError, RatewellUnavailableError } from './errors';
import { Lease } from './lease';
import { LONGEST_TIMER_MS, type Options } from './options';
import type { Override, OverrideRequest, RateOverrideRequest } from './override';
import { liftOverride, listOverrides, setOverride } from './override-calls';
import { type CallFields, Transport } from './transport';

export interface AcquireOptions {
  /** The longest to wait for admission. A leaky bucket's delay comes on top. */
  timeoutMs: number;
  /** Ends the waiting between checks, and a delay. */
  signal?: AbortSignal;
}

/** What a scope's work is given. Set `cost`, or an attribute that holds one, to settle at the real cost. */
export interface Reservation {
  cost?: number;
  attributes: NonNullable<Request['attributes']>;
  readonly decision: Decision;
  /** It could not be renewed in time, so its slots may be another's. */
  readonly isLost: boolean;
}

export async function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  for (let left = milliseconds; left > 0; left -= LONGEST_TIMER_MS) {
    await setTimeout(Math.min(left, LONGEST_TIMER_MS), undefined, { signal });
  }
}

async function waitForAdmission(ask: () => Promise<Result>, timeoutMs: number, signal?: AbortSignal): Promise<Result> {
  const deadline = performance.now() + timeoutMs;
  for (;;) {
    signal?.throwIfAborted();
    const result = await ask();
    const wait = result.retry_after_ms;
    if (result.allowed || wait === null || !(performance.now() + wait <= deadline)) return result;
    await sleep(wait, signal);
  }
}

/** Calls a Ratewell server, on connections that it keeps. No call ever counts twice. */
export class Ratewell {
  readonly #transport: Transport;

  constructor(options: Options = {}) {
    this.#transport = new Transport(options);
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

  /** A check that remembers what it took, under the request's `reservation` or a new id. */
  async reserve(request: Request): Promise<Decision> {
    return decisionFrom(await this.#reserve(request));
  }

  /** Starts the reservation's `ttl` again. */
  renew(request: Request): Promise<Decision> {
    return this.#call('renew', request);
  }

  /** Ends the reservation: frees its slots, and corrects each charge to the request's cost. */
  settle(request: Request): Promise<Decision> {
    return this.#call('settle', request);
  }

  /**
   * Reserves, runs `work` while renewing, and settles however that ends. A denial rejects with
   * `RatewellDeniedError`. With `timeoutMs`, it first waits as `acquire` does.
   */
  async withReservation<Value>(
    request: Request, work: (reservation: Reservation) => Value | Promise<Value>, options?: Partial<AcquireOptions>,
  ): Promise<Value> {
    if (typeof work !== 'function') throw new TypeError('withReservation takes a request, and then a function');
    const result = await waitForAdmission(() => this.#reserveOrCancel(request), options?.timeoutMs ?? 0, options?.signal);
    if (!result.allowed) throw new RatewellDeniedError(decisionFrom(result));
    const attributes = { ...request?.attributes };
    const lease = new Lease(this.#transport, { ...request, attributes: { ...attributes }, reservation: result.reservation }, result);
    const reservation: Reservation = {
      cost: 0, attributes, decision: { ...decisionFrom(result), delayMs: 0 }, get isLost() { return lease.isLost; },
    };
    const settle = (): Promise<void> => lease.settle({ cost: reservation.cost, attributes: reservation.attributes });
    let value: Value;
    try {
      await sleep(result.delay_ms, options?.signal);
      options?.signal?.throwIfAborted();
      // Until now nothing was done, so a way out would have cancelled the charges.
      reservation.cost = undefined;
      value = await work(reservation);
    } catch (error) {
      await settle().catch((other: Error) => process.emitWarning(other));
      throw error;
    }
    await settle();
    return value;
  }

  /**
   * Checks until admitted, then waits out any delay. Returns the denial as soon as it is clear that
   * admission would take longer than `timeoutMs`.
   */
  async acquire(request: Request, options: AcquireOptions): Promise<Decision> {
    if (!(options?.timeoutMs >= 0)) throw new TypeError('acquire needs { timeoutMs }, the longest to wait');
    const result = await waitForAdmission(() => this.#send('check', request), options.timeoutMs, options.signal);
    await sleep(result.delay_ms, options.signal);
    return { ...decisionFrom(result), delayMs: 0 };
  }

  /** Denies the requests that match, on every server. Blocking them again keeps the later end. */
  block(request: OverrideRequest): Promise<Override> {
    return setOverride(this.#transport, 'block', request);
  }

  /** Lets the requests that match pass uncharged, unless they are blocked. */
  exempt(request: OverrideRequest): Promise<Override> {
    return setOverride(this.#transport, 'exempt', request);
  }

  /** Gives the requests that match another rate under one limit. What they have used stays. */
  override(request: RateOverrideRequest): Promise<Override> {
    return setOverride(this.#transport, 'rate', request);
  }

  /** All that are in force, newest first. */
  overrides(): Promise<Override[]> {
    return listOverrides(this.#transport);
  }

  /** Ends an override and returns it, or null if there is none with this id. */
  lift(id: string): Promise<Override | null> {
    return liftOverride(this.#transport, id);
  }

  /** Closes the connections, and lets a helper go. Idle ones do not keep a process alive. */
  close(): void {
    this.#transport.close();
  }

  async #call(call: CallFields['call'], request: Request): Promise<Decision> {
    return decisionFrom(await this.#send(call, request));
  }

  #send(call: CallFields['call'], request: Request, added?: Request): Promise<Result> {
    if (typeof (request ?? {}) !== 'object') throw new TypeError("a request is an object, such as { key: 'alice' }");
    return this.#transport.call({ ...request, ...added, call });
  }

  /** One that may have run is cancelled, since its work never will. */
  async #reserveOrCancel(request: Request): Promise<Result> {
    if (typeof (request ?? {}) !== 'object' || request?.reservation) return this.#reserve(request);
    const own = { ...request, reservation: randomUUID() };
    return this.#reserve(own).catch((error) => {
      if (error instanceof RatewellUnavailableError && error.mayHaveRun) {
        new Lease(this.#transport, own).settle({ cost: 0 }).catch(() => {});
      }
      throw error;
    });
  }

  /** With the id made here, the call is safe to repeat. */
  async #reserve(request: Request): Promise<Result> {
    const reservation = request?.reservation ?? randomUUID();
    const result = await this.#send('reserve', request, { reservation });
    return result.allowed ? { ...result, reservation } : result;
  }
}
