import type { IncomingMessage, ServerResponse } from 'node:http';

import { Gate, type Loose, type MiddlewareOptions, PROBLEM_TYPE } from './gate';

interface ExpressRequest extends IncomingMessage {
  ip?: string;
  baseUrl: string;
  path: string;
}

/** Express middleware, for `app.use` or a route. */
export function rateLimit<Incoming extends ExpressRequest = Loose<ExpressRequest>>(
  options: MiddlewareOptions<Incoming> = {},
) {
  const gate = new Gate(options, {
    ip: (request) => request.ip, path: (request) => request.baseUrl + request.path, raw: (request) => request,
  });
  return (request: Incoming, response: ServerResponse, next: (error?: unknown) => void): void => {
    gate.judge(request, response).then(({ headers, problem }) => {
      for (const name in headers) response.setHeader(name, headers[name]);
      if (problem) response.writeHead(429, { 'Content-Type': PROBLEM_TYPE }).end(problem);
      else next();
    }).catch(next);
  };
}
