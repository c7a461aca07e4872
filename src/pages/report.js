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

function overTime({ start, step_s: step, allowed, denied }, height, deniedTitle) {
  const chart = trafficChart(`requests in each ${duration(step).replace(/^1 /, '')}`, height, deniedTitle);
  chart.show(allowed.map((count, index) => ({
    allowed: count,
    denied: denied[index],
    label: timeLabel(Date.parse(start) + 1000 * step * index, step),
  })));
  return chart.element;
}

function lineNotices(lines) {
  const { unreadable, examples, stragglers, cut_short: cut } = lines;
  const { without_forwarded_for: direct, unused_forwarded_for: proxied } = lines;
  return [
    ...cut.map((file) => `${file} is cut short, and was read as far as it goes`),
    unreadable && `Lines that could not be read: ${number(unreadable)}\n${examples.join('\n')}`,
    stragglers && `Lines over 10 minutes out of order, judged at the time then reached: ${number(stragglers)}`,
    direct && `Lines with no X-Forwarded-For, judged by the peer's address: ${number(direct)}`,
    proxied && `Lines judged by a private address that may be a proxy's (see --forwarded-for and --trusted-proxy): ${number(proxied)}`,
  ].filter(Boolean).map(notice);
}

const deniedTitle = (limit) => (limit.shadow ? 'Would be denied' : 'Denied');

/** What follows a count to make it a rate, as in "33/minute". */
const unitOf = ({ period }) => (period ? `/${period}` : ' at once');

function deniedMost(limit) {
  if (limit.denied_most.length === 0) {
    return html('p', { class: 'quiet' }, limit.denied_for_lack > 0
      ? `The denied requests had no '${limit.lacked}', and so no subject.` : 'No subject was denied.');
  }
  return html('table', {},
    html('tr', {}, html('th', {}, 'Subject'), html('th', { class: 'number' }, deniedTitle(limit))),
    limit.denied_most.map(({ subject, denied }) => html('tr', {},
      html('td', {}, html('code', {}, subject)), html('td', { class: 'number' }, number(denied)))));
}

function caveats(limit) {
  const hasPeaks = limit.peak_use.distribution.length > 0;
  return [
    limit.shadow && 'This limit is in shadow, so it turned nobody away.',
    limit.denied_for_lack
      && `${deniedTitle(limit)} for lack of '${limit.lacked}' (on_missing: deny): ${number(limit.denied_for_lack)}.`,
    limit.not_judged && `Not judged, for lack of '${limit.missing}': ${number(limit.not_judged)}.`,
    ...limit.judged_without.map((attribute) => `Judged without '${attribute}', which the log does not have.`),
    limit.overridden && `Under an override, and so with no say in the rate: ${number(limit.overridden)} of the requests.`,
    hasPeaks && limit.burst && 'Each rate above is enough with a burst as large as its count. '
      + `This burst of ${number(limit.burst)} can admit a peak above the limit.`,
  ].filter(Boolean).map((text) => html('p', { class: 'quiet' }, text));
}

function findings(limit) {
  if (limit.matched === 0 && limit.subjects_seen === 0) {
    return [html('p', {}, limit.missing ? `Not judged: the log has no '${limit.missing}' for it.` : 'No request matched.')];
  }
  const about = limit.estimated ? '~' : '';
  const peaks = limit.peak_use;
  const hasPeaks = peaks.distribution.length > 0;
  const enough = (share, count) => figure(`To leave ${share} alone`, [number(count), html('small', {}, unitOf(limit))]);
  return [
    html('dl', { class: 'figures' },
      figure(limit.shadow ? 'Would be denied' : 'Requests denied', number(limit.denied), {
        note: `${percent(limit.denied, limit.matched)} of ${number(limit.matched)}`,
        tone: limit.denied > 0 ? 'bad' : '',
      }),
      figure('Subjects affected', about + number(limit.subjects_affected), {
        note: `${percent(limit.subjects_affected, limit.subjects_seen)} of ${about}${number(limit.subjects_seen)}`,
      }),
      hasPeaks ? [enough('99%', peaks.p99), enough('99.9%', peaks.p99_9), enough('all', peaks.max)] : []),
    ...caveats(limit),
    // A lone limit that is enforced would repeat the chart above.
    summary.limits.length === 1 && !limit.shadow ? null : overTime(limit.traffic, 130, deniedTitle(limit)),
    html('div', { class: 'columns' },
      hasPeaks ? html('div', {},
        html('h3', {}, `Subjects by their peak use ${limit.period ? 'in a period' : 'at once'}`),
        peakChart(peaks.distribution, limit.n, number(limit.n) + unitOf(limit))) : null,
      html('div', {}, html('h3', {}, `${deniedTitle(limit)} most`), deniedMost(limit))),
  ];
}

const inUtc = (time) => time.replace('T', ' ').replace('Z', '');
byId('span').textContent = `${inUtc(summary.from)} to ${inUtc(summary.to)} UTC`;
const formats = html('p', { class: 'quiet' }, `Format: ${Object.keys(summary.lines.formats).join('; ')}`);
byId('report').append(
  ...lineNotices(summary.lines),
  html('section', { class: 'card' },
    html('dl', { class: 'figures' },
      figure('Requests', number(summary.requests)),
      figure('Admitted', number(summary.requests - summary.denied)),
      figure('Denied', number(summary.denied), { tone: summary.denied > 0 ? 'bad' : '' }),
      figure('Share denied', percent(summary.denied, summary.requests)),
      summary.limits.some((limit) => limit.shadow)
        ? figure('Would be denied too', number(summary.shadow_denied), { note: 'by limits in shadow', tone: 'caution' })
        : null),
    overTime(summary.traffic, 190)),
  ...summary.limits.map((limit) => html('section', { class: limit.shadow ? 'card shadow' : 'card', 'aria-label': limit.name },
    html('div', {}, html('h2', {}, limit.name),
      [limit.rule, ...limit.clauses].map((line) => html('p', { class: 'quiet' }, line))),
    findings(limit))),
  formats,
);
