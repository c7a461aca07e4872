export { type AcquireOptions, Ratewell } from './client';
export type { Algorithm, Decision, LimitDecision, Request } from './decision';
export { RatewellError, RatewellUnavailableError } from './errors';
export { type MiddlewareOptions, rateLimit } from './express';
export type { Options } from './transport';
