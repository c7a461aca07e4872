import { Gate, type Loose, type MiddlewareOptions, PROBLEM_TYPE } from './gate';
import type { Outgoing } from './response-end';

interface KoaContext {
  req: { method?: string };
  res: Outgoing;
  ip: string;
  originalUrl: string;
  status: number;
  type: string;
  body: unknown;
  set(headers: Record<string, string>): void;
}

/** Koa middleware, for `app.use` or a route. */
export function koaRateLimit<Context extends KoaContext = Loose<KoaContext>>(options: MiddlewareOptions<Context> = {}) {
  const gate = new Gate(options, { ip: ({ ip }) => ip, path: ({ originalUrl }) => originalUrl, raw: ({ req }) => req });
  return async (context: Context, next: () => Promise<unknown>): Promise<void> => {
    const { headers, problem } = await gate.judge(context, context.res);
    context.set(headers);
    if (problem) Object.assign(context, { status: 429, type: PROBLEM_TYPE, body: problem });
    else await next();
  };
}
