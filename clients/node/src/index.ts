export { type AcquireOptions, Ratewell, type Reservation } from './client';
export type { Algorithm, Decision, LimitDecision, Request, SkippedLimit } from './decision';
export { RatewellDeniedError, RatewellError, RatewellUnavailableError } from './errors';
export { rateLimit } from './middleware/express';
export { fastifyRateLimit } from './middleware/fastify';
export type { MiddlewareOptions } from './middleware/gate';
export { koaRateLimit } from './middleware/koa';
export type { Embedded, Options } from './options';
export type { Override, OverrideRequest, RateOverrideRequest } from './override';
