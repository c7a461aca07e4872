import { peakChart, trafficChart } from './charts.js';
import { byId, duration, figure, html, notice, number, percent } from './page.js';

const summary = JSON.parse(byId('summary').textContent);

function timeLabel(time, step) {
  const date = { month: 'short', day: 'numeric' };
  const clock = { hour: '2-digit', minute: '2-digit', hourCycle: 'h23' };
  let fields = { ...date, ...clock };
  if (step < 60) fields = { ...clock, second: '2-digit' };
  if (step >= 86400) fields = { ...date, year: 'numeric' };
  return new Date(time).toLocaleString('en', { ...fields, timeZone: 'UTC' });
}

function overTime({ start, step_s: step, allowed, denied }, height) {
  const chart = trafficChart(`requests in each ${duration(step).replace(/^1 /, '')}`, height);
  chart.show(allowed.map((count, index) => ({
    allowed: count,
    denied: denied[index],
    label: timeLabel(Date.parse(start) + 1000 * step * index, step),
  })));
  return chart.element;
}

function lineNotices({ unreadable, examples, stragglers, without_forwarded_for: direct }) {
  return [
    unreadable && `Lines that could not be read: ${number(unreadable)}\n${examples.join('\n')}`,
    stragglers && `Lines over 10 minutes out of order, judged at the time then reached: ${number(stragglers)}`,
    direct && `Lines with no X-Forwarded-For, judged by the peer's address: ${number(direct)}`,
  ].filter(Boolean).map(notice);
}

function deniedMost(limit) {
  if (limit.denied_most.length === 0) return html('p', { class: 'quiet' }, 'No subject was denied.');
  return html('table', {},
    html('tr', {}, html('th', {}, 'Subject'), html('th', { class: 'number' }, 'Denied')),
    limit.denied_most.map(({ subject, denied }) => html('tr', {},
      html('td', {}, html('code', {}, subject)), html('td', { class: 'number' }, number(denied)))));
}

function caveats({ not_judged: notJudged, missing, judged_without: without, burst }) {
  return [
    notJudged && `Not judged, for lack of '${missing}': ${number(notJudged)}.`,
    ...without.map((attribute) => `Judged without '${attribute}', which the log does not have.`),
    burst && `Each N is enough with a burst of N. This burst of ${number(burst)} can admit a peak above the limit.`,
  ].filter(Boolean).map((text) => html('p', { class: 'quiet' }, text));
}

function findings(limit) {
  if (limit.matched === 0 && limit.subjects_seen === 0) {
    return [html('p', {}, limit.missing ? `Not judged: the log has no '${limit.missing}' for it.` : 'No request matched.')];
  }
  const about = limit.estimated ? '~' : '';
  const peaks = limit.peak_use;
  const enough = (share, n) => figure(`To leave ${share} alone`, `N = ${number(n)}`);
  return [
    html('dl', { class: 'figures' },
      figure('Requests denied', number(limit.denied), {
        note: `${percent(limit.denied, limit.matched)} of ${number(limit.matched)}`,
        tone: limit.denied > 0 ? 'bad' : '',
      }),
      figure('Subjects affected', about + number(limit.subjects_affected), {
        note: `${percent(limit.subjects_affected, limit.subjects_seen)} of ${about}${number(limit.subjects_seen)}`,
      }),
      enough('99%', peaks.p99), enough('99.9%', peaks.p99_9), enough('all', peaks.max)),
    ...caveats(limit),
    summary.limits.length === 1 ? null : overTime(limit.traffic, 130),
    peaks.distribution.length === 0 ? null : html('div', { class: 'columns' },
      html('div', {}, html('h3', {}, 'Subjects by their peak use in a period'), peakChart(peaks.distribution, limit.n)),
      html('div', {}, html('h3', {}, 'Denied most'), deniedMost(limit))),
  ];
}

const inUtc = (time) => time.replace('T', ' ').replace('Z', '');
byId('span').textContent = `${inUtc(summary.from)} to ${inUtc(summary.to)} UTC`;
byId('report').append(
  ...lineNotices(summary.lines),
  html('section', { class: 'card' },
    html('dl', { class: 'figures' },
      figure('Requests', number(summary.requests)),
      figure('Admitted', number(summary.requests - summary.denied)),
      figure('Denied', number(summary.denied), { tone: summary.denied > 0 ? 'bad' : '' }),
      figure('Share denied', percent(summary.denied, summary.requests))),
    overTime(summary.traffic, 190)),
  ...summary.limits.map((limit) => html('section', { class: 'card' },
    html('div', { class: 'heading' }, html('h2', {}, limit.name), html('p', { class: 'quiet' }, limit.rule)),
    findings(limit))),
);
