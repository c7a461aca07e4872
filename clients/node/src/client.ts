import { setTimeout } from 'node:timers/promises';

import { type Decision, decisionFrom, type Request } from './decision';
import { LONGEST_TIMER_MS, type Options } from './options';
import { type CallFields, Transport } from './transport';

export interface AcquireOptions {
  /** The longest to wait for admission. A leaky bucket's delay comes on top. */
  timeoutMs: number;
  /** Ends the waiting between checks, and a delay. */
  signal?: AbortSignal;
}

export async function sleep(milliseconds: number, signal?: AbortSignal): Promise<void> {
  for (let left = milliseconds; left > 0; left -= LONGEST_TIMER_MS) {
    await setTimeout(Math.min(left, LONGEST_TIMER_MS), undefined, { signal });
  }
}

/** Calls a Ratewell server, on connections that it keeps. No call ever runs twice. */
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

  /** Closes the connections, and lets a helper go. Idle ones do not keep a process alive. */
  close(): void {
    this.#transport.close();
  }

  async #call(call: CallFields['call'], request: Request): Promise<Decision> {
    if (typeof (request ?? {}) !== 'object') throw new TypeError("a request is an object, such as { key: 'alice' }");
    return decisionFrom(await this.#transport.call({ ...request, call }));
  }
}
