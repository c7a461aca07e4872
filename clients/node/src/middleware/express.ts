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
  const gate = new Gate(options);
  return (request: Incoming, response: ServerResponse, next: (error?: unknown) => void): void => {
    const visit = { ip: request.ip, method: request.method, path: request.baseUrl + request.path };
    gate.judge(request, request, visit).then(({ headers, problem }) => {
      for (const name in headers) response.setHeader(name, headers[name]);
      if (problem) response.writeHead(429, { 'Content-Type': PROBLEM_TYPE }).end(problem);
      else next();
    }).catch(next);
  };
}
