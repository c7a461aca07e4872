import { STATUS_CODES } from 'node:http';

import { RatewellError } from '../errors';
import { Gate, type Loose, type MiddlewareOptions, PROBLEM_TYPE } from './gate';
import type { Outgoing } from './response-end';

interface FastifyRequest {
  raw: { method?: string };
  ip: string;
  url: string;
}

interface FastifyReply {
  raw: Outgoing;
  code(status: number): unknown;
  headers(values: Record<string, string>): unknown;
  send(body: never): unknown;
}

/** Fastify shows an error's message to the visitor, and logs its cause. */
function withoutDetail(cause: unknown): Error {
  if (!(cause instanceof RatewellError)) return cause as Error;
  return Object.assign(new Error(STATUS_CODES[cause.status], { cause }), { statusCode: cause.status });
}

/** A Fastify hook, for `onRequest`, or for `preHandler` if it needs the body. */
export function fastifyRateLimit<Incoming extends FastifyRequest = Loose<FastifyRequest>>(
  options: MiddlewareOptions<Incoming> = {},
) {
  const gate = new Gate(options, { ip: ({ ip }) => ip, path: ({ url }) => url, raw: ({ raw }) => raw });
  return (request: Incoming, reply: FastifyReply, done: (error?: Error) => void): void => {
    if (!request.raw) throw new TypeError("fastifyRateLimit is a hook, not a plugin: use app.addHook('onRequest', ...)");
    gate.judge(request, reply.raw).then(({ headers, problem }) => {
      reply.headers(problem ? { ...headers, 'content-type': PROBLEM_TYPE } : headers);
      if (!problem) return done();
      reply.code(429);
      reply.send(problem as never);
    }).catch((error) => done(withoutDetail(error)));
  };
}
