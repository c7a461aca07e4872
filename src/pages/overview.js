// The fleet's totals and history, and the store's health.

import { trafficChart } from './charts.js';
import { perSecond, stepsOf, total } from './history.js';
import { byId, figure, html, number } from './page.js';
import { processesFigure } from './processes.js';
import { update } from './updates.js';

const TIMINGS_KEPT = 5;

const chart = trafficChart('requests in each 10 seconds', 150);
const remarks = html('p', { class: 'quiet' });
byId('overview').append(chart.element, remarks);
let timings = [];

function latencyFigure(title, latest) {
  const hasRestarted = latest.sum < timings.at(-1)?.sum;
  timings = [...(hasRestarted ? [] : timings.slice(-TIMINGS_KEPT)), latest];
  const counts = latest.counts.map((count, range) => count - timings[0].counts[range]);
  const calls = total(counts);
  if (calls <= 0) return figure(title, '-', { note: timings.length > 1 ? 'no calls lately' : 'measuring' });
  const time = (micros) => (micros < 1000 ? `${number(micros)} µs` : `${number(micros / 1000)} ms`);
  let seen = 0;
  const bound = latest.bounds[counts.findIndex((count) => (seen += count) >= 0.99 * calls)];
  return figure(title, time((latest.sum - timings[0].sum) / calls),
    { note: bound ? `99% within ${time(bound)}` : 'over 1% take more than 1 s' });
}

function storeFigure({ status, store }) {
  const [title, trouble] = store.kind === 'redis' ? ['Redis', 'Failing'] : ['Memory store', 'Full'];
  return status === 'ok' ? figure(title, 'Healthy', { tone: 'good' })
    : figure(title, trouble, { tone: 'bad', note: 'answers are degraded' });
}

export function showOverview(live) {
  const { allowed, unjudged, denied, blocked, failed } = live.history;
  const isRedis = live.health.store.kind === 'redis';
  update(byId('scope'), `The last 15 minutes, ${isRedis ? 'on every server that shares this Redis' : 'on this server'}`);
  update(byId('totals'),
    figure('Admitted', number(total(allowed) + total(unjudged)),
      { note: `${number(perSecond(live, allowed) + perSecond(live, unjudged))}/s now` }),
    figure('Denied', number(total(denied)),
      { note: `${number(perSecond(live, denied))}/s now`, tone: total(denied) > 0 ? 'bad' : '' }),
    processesFigure(live.processes),
    storeFigure(live.health),
    latencyFigure(isRedis ? 'Redis call from here' : 'Decision, mean', live.store_us));
  chart.show(stepsOf(live, [allowed, unjudged], [denied]));
  update(remarks, [
    total(blocked) && `Denied by a block: ${number(total(blocked))}.`,
    total(unjudged) && `Admitted with no limit that applied: ${number(total(unjudged))}.`,
    total(failed) && `Malformed, or failed: ${number(total(failed))}.`,
  ].filter(Boolean).join(' '));
}
