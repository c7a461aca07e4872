// A limit that is written in code. The server has the last word on it, but a slip should stop the
// application as it starts, and not turn each visitor away.

import { readFileSync } from 'node:fs';
import { basename } from 'node:path';

import type { Request } from '../decision';

const HOUR_MS = 3_600_000;
const UNITS_MS: [RegExp, number][] = [
  [/^(ms|msecs?|millis|milliseconds?)$/, 1], [/^(s|secs?|seconds?)$/, 1000], [/^(m|mins?|minutes?)$/, 60_000],
  [/^(h|hrs?|hours?)$/, HOUR_MS], [/^(d|days?)$/, 24 * HOUR_MS], [/^(w|wk|weeks?)$/, 168 * HOUR_MS],
  [/^(mo|months?)$/, 720 * HOUR_MS],
];
const BUCKETS = ['token_bucket', 'gcra', 'leaky_bucket'];
const ALGORITHMS = ['sliding_log', 'sliding_window', 'fixed_window', ...BUCKETS];

const createdByRate = new Map<string, number>();

function parseRate(rate: string): [count: number, periodMs: number] {
  const [, count, multiple, word = ''] = /^\s*(\d[\d_]*)\s*(?:r|reqs?|requests?)?\s*(?:\/|per)\s*([1-9][\d_]*)?\s*([a-z]+)\s*$/
    .exec(String(rate).toLowerCase()) ?? [];
  const unit = UNITS_MS.find(([spellings]) => spellings.test(word));
  if (!unit) throw new TypeError(`rate must be like '100/minute' or '5/10s', not '${rate}'`);
  return [Number(count.replaceAll('_', '')), Number(multiple?.replaceAll('_', '') ?? 1) * unit[1]];
}

function applicationName(): string {
  try {
    return String(JSON.parse(readFileSync('package.json', 'utf8')).name ?? basename(process.cwd()));
  } catch {
    return basename(process.cwd());
  }
}

/** The same in each process of the application. */
function defaultName(rate: string): string {
  const [count, periodMs] = parseRate(rate);
  if (periodMs > HOUR_MS) {
    throw new TypeError(`a limit of ${rate} needs a name, so that it keeps its state when the code around it changes`);
  }
  // With the count in it, a new route seldom takes the place, and so the state, of an old one.
  const plainRate = `${count}-per-${periodMs / 1000}s`;
  const order = (createdByRate.get(plainRate) ?? 0) + 1;
  createdByRate.set(plainRate, order);
  return `${applicationName().toLowerCase().replace(/[^a-z0-9_.-]/gu, '_').slice(-30)}-${plainRate}-${order}`;
}

export function ownLimitOf({ rate, burst, algorithm, name }: Request): Request {
  if (rate === undefined) {
    if ((burst ?? algorithm ?? name) !== undefined) throw new TypeError('burst, algorithm and name go with rate');
    return {};
  }
  parseRate(rate);
  if (algorithm !== undefined && !ALGORITHMS.includes(algorithm)) {
    throw new TypeError(`algorithm must be one of: ${ALGORITHMS.join(', ')}`);
  }
  if (burst !== undefined && !(Number.isInteger(burst) && burst > 0 && BUCKETS.includes(algorithm ?? 'gcra'))) {
    throw new TypeError('burst must be a whole number above 0, and is for a token_bucket or leaky_bucket');
  }
  if (name !== undefined && !/^[a-z0-9_.-]{1,64}$/.test(name)) {
    throw new TypeError(`name '${name}' must be 1 to 64 lower-case letters, digits, '_', '.' and '-'`);
  }
  return { rate, burst, algorithm, name: name ?? defaultName(rate) };
}
