export { type AcquireOptions, type Options, Ratewell } from './client';
export type { Algorithm, Decision, LimitDecision, Request } from './decision';
export { RatewellError, RatewellUnavailableError } from './errors';
export { type MiddlewareOptions, rateLimit } from './express';
