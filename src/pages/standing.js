// Says where a subject stands under its limit, from what a peek found.

import { figure, html, notice, number } from './page.js';
import { timeSpan } from './wording.js';

const remark = (text) => html('p', { class: 'notice mild' }, text);

/** What to add wherever a typed value turns out to have no state. */
export const spellingHint = (target) =>
  (target.isTyped && !target.isEveryone ? ' Check its spelling, case and spaces.' : '');

export const isUnused = ({ state, degraded }) => !degraded && state?.used === 0 && !state.reason;

function nextRequest(target, { state, isBlocked, isExempt, wait = state?.retry_after_ms }) {
  const title = 'Next request';
  if (isBlocked) {
    return figure(title, 'Blocked', { tone: 'bad', note: wait === null ? 'until it is lifted' : `for ${timeSpan(wait)}` });
  }
  if (isExempt) return figure(title, 'Passes', { tone: 'good', note: 'it is exempt' });
  const isLockedOut = state.reason === 'lockout';
  if (target.leftOut.length > 0 && !isLockedOut) return figure(title, 'Depends', { note: `on ${target.leftOut.join(', ')}` });
  if (state.allowed) return figure(title, 'Passes', { tone: 'good' });
  if (target.limit.shadow) return figure(title, 'Passes', { tone: 'caution', note: 'but only as the limit is in shadow' });
  if (wait === null) return figure(title, 'Denied', { tone: 'bad', note: 'waiting will not help' });
  return figure(title, isLockedOut ? 'Locked out' : 'Denied', {
    tone: 'bad',
    note: target.limit.concurrent && !isLockedOut ? 'until a slot is free' : `passes in ${timeSpan(wait)}`,
  });
}

function useFigures({ limit, leftOut }, state) {
  if (leftOut.length > 0) return [figure(limit.concurrent ? 'Slots in use' : 'Used', number(state.used))];
  const outOf = (count) => [number(count), html('small', {}, ` of ${number(state.limit)}`)];
  if (limit.concurrent) return [figure('Slots in use', outOf(state.used))];
  return [figure('Remaining', outOf(state.remaining),
    { note: state.reset_after_ms > 0 ? `all back in ${timeSpan(state.reset_after_ms)}` : null })];
}

export function standingOf(target, found, isRedis) {
  const { state, degraded, isBlocked, isExempt } = found;
  if (!state && !isBlocked && !isExempt) return [remark('That limit does not apply to this subject.')];
  const leftOut = target.leftOut.join(' and ');
  return [
    html('dl', { class: 'figures' }, nextRequest(target, found), state ? useFigures(target, state) : []),
    degraded && notice(isRedis
      ? 'Redis is failing. This is what this server would answer now, and not what Redis holds.'
      : 'Memory is full, so this limit may have forgotten some use.'),
    isUnused(found) && target.isTyped && remark(`Nothing is recorded for this value.${spellingHint(target)}`),
    state && leftOut && remark(`What is left depends on ${leftOut}, which the look-up did not give. `
      + `For a request with no ${leftOut}, it is ${number(state.remaining)} of ${number(state.limit)}.`),
  ];
}
