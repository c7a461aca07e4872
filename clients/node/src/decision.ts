import type { IncomingHttpHeaders } from 'node:http';

export type Algorithm =
  | 'sliding_log' | 'sliding_window' | 'fixed_window' | 'token_bucket' | 'gcra' | 'leaky_bucket';

export interface Request {
  /** What the rules match on and count by. A missing value is left out. */
  attributes?: Record<string, string | number | null | undefined>;
  /** Short for the attribute `key`. */
  key?: string | number;
  /** 1 by default. */
  cost?: number;
  /** Keeps to the limit with this name. */
  limit?: string;
  /** A limit of your own for `key`, such as '5/minute', in place of the rules. */
  rate?: string;
  burst?: number;
  algorithm?: Algorithm;
}

export interface LimitDecision {
  name: string;
  allowed: boolean;
  limit: number;
  remaining: number;
  retryAfterMs: number | null;
  resetAfterMs: number;
  /** Its verdict is only reported. */
  shadow?: boolean;
  /** The attribute whose absence made it deny. */
  missing?: string;
}

export interface Decision {
  allowed: boolean;
  /** 0 if the cost fits, and null if it never can. */
  retryAfterMs: number | null;
  /** How long a leaky bucket wants an admitted request held. */
  delayMs: number;
  /** Redis, or under `onUnavailable: 'allow'` Ratewell itself, should have answered and did not. */
  degraded: boolean;
  limits: LimitDecision[];
  skipped: { name: string; missing: string; error?: string }[];
  /** The RateLimit and Retry-After fields, for your own response. */
  headers: Record<string, string>;
}

export function unjudged(): Decision {
  return { allowed: true, retryAfterMs: 0, delayMs: 0, degraded: true, limits: [], skipped: [], headers: {} };
}

function inCamelCase(fields: object): object {
  return Object.fromEntries(Object.entries(fields).map(([name, value]) =>
    [name.replace(/_(.)/g, (_, letter: string) => letter.toUpperCase()), value]));
}

export function decisionFrom(body: { limits: object[] }, headers: IncomingHttpHeaders): Decision {
  return {
    ...inCamelCase(body),
    limits: body.limits.map(inCamelCase),
    headers: Object.fromEntries(
      Object.entries(headers).filter(([name]) => /^(x-)?ratelimit|^retry-after$/.test(name))),
  } as Decision;
}
