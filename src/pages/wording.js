// How the dashboard words amounts, times and subjects.

import { number } from './page.js';

export const counted = (count, one, many = `${one}s`) => `${number(count)} ${count === 1 ? one : many}`;

/** In two units at most, as in "4 min 10 s". It rounds up, as the server's waits do. */
export function timeSpan(millis) {
  const seconds = Math.max(Math.ceil(millis / 1000), 1);
  const units = [[86400, 'd'], [3600, 'h'], [60, 'min'], [1, 's']];
  const largest = units.findIndex(([size]) => seconds >= size);
  const [[large, largeName], [small, smallName] = [1]] = units.slice(largest);
  const rounded = Math.ceil(seconds / small) * small;
  const rest = (rounded % large) / small;
  // A line must not break between a count and its unit.
  const part = (count, name) => `${number(count)}\u00a0${name}`;
  return part(Math.floor(rounded / large), largeName) + (rest > 0 ? ` ${part(rest, smallName)}` : '');
}

export const clockTime = new Intl.DateTimeFormat('en', { timeStyle: 'medium', hourCycle: 'h23' }).format;

/** A value with a space in it is quoted, since one at its end could not be seen. */
export const attributesText = (attributes) => Object.entries(attributes)
  .map(([name, value]) => `${name}=${/\s/.test(value) ? JSON.stringify(value) : value}`).join(' ');
