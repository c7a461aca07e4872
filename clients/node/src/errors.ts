import type { Decision } from './decision';

/** No decision was reached. The message says why. */
export class RatewellError extends Error {
  override name = 'RatewellError';

  /** `status` is what the framework answers if nothing handles the error. */
  constructor(message: string, readonly status = 500, options?: { cause: unknown }) {
    super(message, options);
  }
}

/** Ratewell is unreachable or silent. It may still have charged the request. */
export class RatewellUnavailableError extends RatewellError {
  override name = 'RatewellUnavailableError';

  constructor(message: string, options?: { cause: unknown }, readonly mayHaveRun = false) {
    super(message, 503, options);
  }
}

/** The limits did not admit a scope's work, so it has not run. */
export class RatewellDeniedError extends Error {
  override name = 'RatewellDeniedError';
  /** What a framework answers if nothing handles the error. */
  readonly status = 429;
  readonly headers: Record<string, string>;

  constructor(readonly decision: Decision) {
    const names = decision.limits.filter((limit) => !limit.allowed && !limit.shadow).map(({ name }) => name);
    super(`denied by ${decision.reason === 'blocked' ? 'a block' : names.join(', ')}`);
    this.headers = decision.headers;
  }
}
