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

  constructor(message: string, options?: { cause: unknown }) {
    super(message, 503, options);
  }
}
