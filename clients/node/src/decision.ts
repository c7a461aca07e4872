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
  /** Gives that limit a name, and state of its own. */
  name?: string;
  /** A reservation's id. It must never come from a visitor. */
  reservation?: string;
  /** How long that stays open unless it is renewed. '60s' by default. */
  ttl?: string;
}

export interface LimitDecision {
  name: string;
  allowed: boolean;
  limit: number;
  remaining: number;
  /** It can be above `limit`. */
  used: number;
  retryAfterMs: number | null;
  resetAfterMs: number;
  /** Its verdict is only reported. */
  shadow?: boolean;
  /** The attribute whose absence made it deny. */
  missing?: string;
  /** Why it denies, where that is not its quota alone. */
  reason?: 'blocked' | 'lockout' | 'too_many_reservations';
}

export interface SkippedLimit {
  name: string;
  /** The attribute that the request lacks. It is empty under an exemption. */
  missing: string;
  error?: string;
  reason?: 'exempt';
}

export interface Decision {
  allowed: boolean;
  /** A block denies even where no limit applies, so `limits` may then be empty. */
  reason?: 'blocked';
  /** 0 if the cost fits, and null if it never can, or a block has no end. */
  retryAfterMs: number | null;
  /** How long a leaky bucket wants an admitted request held. */
  delayMs: number;
  /** Redis, or under `onUnavailable: 'allow'` Ratewell itself, should have answered and did not. */
  degraded: boolean;
  limits: LimitDecision[];
  skipped: SkippedLimit[];
  /** The RateLimit and Retry-After fields, for your own response. */
  headers: Record<string, string>;
  /** The id of the reservation that the call has made. */
  reservation?: string;
  /** For a renewal or a settlement: whether it changed anything. */
  applied?: boolean;
}

/** A decision as the server sends it. */
export interface Result extends Pick<Decision, 'allowed' | 'reason' | 'degraded' | 'skipped' | 'headers' | 'reservation' | 'applied'> {
  retry_after_ms: number | null;
  delay_ms: number;
  limits: (Omit<LimitDecision, 'retryAfterMs' | 'resetAfterMs'> & { retry_after_ms: number | null; reset_after_ms: number })[];
  receipt: string;
  ttl_ms?: number;
}

export function unjudged(): Result {
  return {
    allowed: true, retry_after_ms: 0, delay_ms: 0, degraded: true, limits: [], skipped: [], headers: {}, receipt: '',
  };
}

export function decisionFrom(result: Result): Decision {
  const { allowed, retry_after_ms: retryAfterMs, delay_ms: delayMs, degraded, skipped, headers } = result;
  const limits = result.limits.map(({ retry_after_ms, reset_after_ms, ...limit }) =>
    ({ ...limit, retryAfterMs: retry_after_ms, resetAfterMs: reset_after_ms }));
  const decision: Decision = { allowed, retryAfterMs, delayMs, degraded, limits, skipped, headers };
  if (result.reason !== undefined) decision.reason = result.reason;
  if (result.reservation !== undefined) decision.reservation = result.reservation;
  if (result.applied !== undefined) decision.applied = result.applied;
  return decision;
}
