import { readFileSync } from 'node:fs';
import { basename } from 'node:path';

const HOUR_MS = 3_600_000;
// By how a unit starts. The server reads the rate itself; this only needs its period.
const UNITS_MS: [RegExp, number][] = [
  [/^(ms|mil)/, 1], [/^mo/, 720 * HOUR_MS], [/^s/, 1000], [/^m/, 60_000], [/^h/, HOUR_MS], [/^d/, 24 * HOUR_MS],
  [/^w/, 168 * HOUR_MS],
];

const createdByPeriod = new Map<number, number>();

function periodMsOf(rate: string): number {
  const [, multiple, word = ''] = /^\s*\d.*?(?:\/|per)\s*([\d_]*)\s*([a-z]+)\s*$/.exec(String(rate).toLowerCase()) ?? [];
  const unit = UNITS_MS.find(([start]) => start.test(word));
  if (!unit) throw new TypeError(`rate must be like '100/minute' or '5/10s', not '${rate}'`);
  return Number(multiple.replaceAll('_', '') || 1) * unit[1];
}

function applicationName(): string {
  try {
    return String(JSON.parse(readFileSync('package.json', 'utf8')).name ?? basename(process.cwd()));
  } catch {
    return basename(process.cwd());
  }
}

/** The name of a limit that is written in code, which is the same in each process of the application. */
export function nameOf(rate: string, given?: string): string {
  const periodMs = periodMsOf(rate);
  if (given !== undefined) {
    if (/^[a-z0-9_.-]{1,64}$/.test(given)) return given;
    throw new TypeError(`name '${given}' must be 1 to 64 lower-case letters, digits, '_', '.' and '-'`);
  }
  if (periodMs > HOUR_MS) {
    throw new TypeError(`a limit of ${rate} needs a name, so that it keeps its state when the code around it changes`);
  }
  const order = (createdByPeriod.get(periodMs) ?? 0) + 1;
  createdByPeriod.set(periodMs, order);
  const application = applicationName().toLowerCase().replace(/[^a-z0-9_.-]/gu, '_').slice(-40);
  return `${application}-${periodMs / 1000}s-${order}`;
}
