import type { IncomingMessage, ServerResponse } from 'node:http';

import { Ratewell, sleep } from './client';
import type { Decision, Request } from './decision';
import { RatewellError } from './errors';
import type { Options } from './transport';

/** As much of Express's request as is used here. */
interface ExpressRequest extends IncomingMessage {
  ip?: string;
  baseUrl: string;
  path: string;
}

// For where TypeScript cannot infer the application's own type of request.
// eslint-disable-next-line @typescript-eslint/no-explicit-any
type AnyExpressRequest = ExpressRequest & Record<string, any>;

export interface MiddlewareOptions<Incoming> extends Options {
  /** Adds to what is asked: more attributes, a cost, or a key with a rate. */
  request?: (incoming: Incoming) => Request | Promise<Request>;
}

function deny(response: ServerResponse, { limits }: Decision): void {
  response.writeHead(429, { 'Content-Type': 'application/problem+json' }).end(JSON.stringify({
    type: 'https://iana.org/assignments/http-problem-types#quota-exceeded',
    title: 'Too Many Requests',
    status: 429,
    'violated-policies': limits.filter((limit) => !limit.allowed && !limit.shadow).map((limit) => limit.name),
  }));
}

/** Express middleware that asks Ratewell about each request's address, method and path. */
export function rateLimit<Incoming extends ExpressRequest = AnyExpressRequest>(
  { request, ...options }: MiddlewareOptions<Incoming> = {},
) {
  const ratewell = new Ratewell(options);

  async function admits(incoming: Incoming, response: ServerResponse): Promise<boolean> {
    const own = { ip: incoming.ip, method: incoming.method, path: incoming.baseUrl + incoming.path };
    const added = await request?.(incoming);
    const attributes = { ...own, ...added?.attributes };
    // A client that hangs up at once has no address, and a limit per ip would be skipped.
    if (!attributes.ip) {
      throw new RatewellError("the request has no client address; behind a Unix socket, set 'trust proxy'");
    }
    const decision = await ratewell.check({ ...added, attributes });
    await sleep(decision.delayMs);
    for (const [name, value] of Object.entries(decision.headers)) response.setHeader(name, value);
    if (!decision.allowed) deny(response, decision);
    return decision.allowed;
  }

  return (incoming: Incoming, response: ServerResponse, next: (error?: unknown) => void): void => {
    admits(incoming, response).then((isAdmitted) => isAdmitted && next(), next);
  };
}
