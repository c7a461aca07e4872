// Reading the server's histories: a count for each step, oldest first, with the last still filling.
// A series of zeros may be left out.

import { clockTime } from './wording.js';

export const total = (series = []) => series.reduce((sum, count) => sum + count, 0);

/** Over the last whole step and the one that is filling. */
export const perSecond = (live, series = []) =>
  (1000 * total(series.slice(-2))) / (live.step_ms + live.last_step_ms);

/** For a chart. `allowed` and `denied` each list the series that add up to it. */
export function stepsOf(live, allowed, denied) {
  const { length } = live.history.allowed;
  const lastStart = Math.round((Date.now() - live.last_step_ms) / live.step_ms) * live.step_ms;
  const at = (parts, index) => total(parts.map((series) => series?.[index] ?? 0));
  return Array.from({ length }, (_, index) => ({
    label: clockTime(lastStart - (length - 1 - index) * live.step_ms),
    allowed: at(allowed, index),
    denied: at(denied, index),
  }));
}
