/** No decision was reached. The message says why. */
export class RatewellError extends Error {
  override name = 'RatewellError';
}

/** Ratewell is unreachable, too slow or overloaded. It may still have charged the request. */
export class RatewellUnavailableError extends RatewellError {
  override name = 'RatewellUnavailableError';
  /** What Express answers if nothing handles the error. */
  readonly status = 503;
}
