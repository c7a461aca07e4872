// Polls the server's running totals, and shows the rates between them.

import { sparkline, trafficChart } from './charts.js';
import { byId, figure, html, notice, number } from './page.js';
import { offerLookup, showDeniedMost } from './subjects.js';

const SECONDS_SHOWN = 60;
const SECONDS_AVERAGED = 5;
const MOST_LIMITS_SHOWN = 40;
const MOST_OVERRIDES_SHOWN = 5;

let token = sessionStorage.getItem('token');
let samples = [];
let rules = [];
let rulesVersion = null;
let rows = new Map();
let nextPoll;
const overall = trafficChart('requests a second', 170);

async function ask(path, options = {}) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  const reply = await fetch(path, { ...options, headers, signal: AbortSignal.timeout(5000) })
    .catch(() => { throw new Error('The server does not answer.'); });
  const body = await reply.json();
  if (!reply.ok) throw Object.assign(new Error(body.detail), { status: reply.status });
  return body;
}

const allRequests = ({ requests }) => [requests.allowed + requests.unjudged, requests.denied];

const requestsOf = (name) => ({ limits }) => (Object.hasOwn(limits, name)
  ? [limits[name].allowed, limits[name].denied + limits[name].shadow_denied] : [0, 0]);

/** `read` gives a sample's totals of admitted and denied. */
function rates(read, earlier, later) {
  const seconds = (later.time_ms - earlier.time_ms) / 1000 || 1;
  const [allowed, denied] = read(later).map((total, kind) => (total - read(earlier)[kind]) / seconds);
  return { allowed, denied };
}

const lately = () => [samples.at(-1 - SECONDS_AVERAGED) ?? samples[0], samples.at(-1)];

function history(read) {
  return Array.from({ length: SECONDS_SHOWN }, (_, step) => {
    const index = samples.length - SECONDS_SHOWN + step;
    const time = samples[index]?.seenAt ?? samples[0].seenAt + 1000 * index;
    return {
      label: new Date(time).toLocaleTimeString('en', { hourCycle: 'h23' }),
      ...(index > 0 ? rates(read, samples[index - 1], samples[index]) : { allowed: 0, denied: 0 }),
    };
  });
}

function rateFigures(read, deniedTitle = 'Denied') {
  const { allowed, denied } = rates(read, ...lately());
  return [
    figure('Admitted', `${number(allowed)}/s`),
    figure(deniedTitle, `${number(denied)}/s`, { tone: denied > 0 ? 'bad' : '' }),
  ];
}

function latencyFigure(title) {
  const [earlier, later] = lately().map((sample) => sample.store_us);
  const counts = later.counts.map((count, range) => count - earlier.counts[range]);
  const calls = counts.reduce((sum, count) => sum + count);
  if (calls === 0) return figure(title, '-', { note: 'no calls lately' });
  const time = (micros) => (micros < 1000 ? `${number(micros)} µs` : `${number(micros / 1000)} ms`);
  let counted = 0;
  const bound = later.bounds[counts.findIndex((count) => (counted += count) >= 0.99 * calls)];
  return figure(title, time((later.sum - earlier.sum) / calls),
    { note: bound ? `99% within ${time(bound)}` : 'over 1% take more than 1 s' });
}

function showOverview({ health: { status, store, rules: loaded } }) {
  const isRedis = store.kind === 'redis';
  const trouble = isRedis ? 'Failing' : 'Full';
  byId('totals').replaceChildren(
    ...rateFigures(allRequests),
    figure(isRedis ? 'Redis' : 'Memory store', status === 'ok' ? 'Healthy' : trouble,
      { tone: status === 'ok' ? 'good' : 'bad', note: status === 'ok' ? null : 'answers are degraded' }),
    latencyFigure(isRedis ? 'Redis call, mean' : 'Decision, mean'),
    figure('Limits in force', number(loaded.limits), { note: loaded.error && 'from an older file' }));
  overall.show(history(allRequests));
}

function limitRow({ name, rule, match, unless, overrides = [] }) {
  const chart = sparkline(`Admitted and denied by ${name}`);
  const figures = html('dl', { class: 'figures' });
  const details = [
    [rule, match && `for ${match}`, unless && `unless ${unless}`].filter(Boolean).join(', '),
    ...overrides.slice(0, MOST_OVERRIDES_SHOWN).map((quota) => `or ${quota}`),
    ...(overrides.length > MOST_OVERRIDES_SHOWN ? ['and further overrides'] : []),
  ];
  return {
    element: html('div', { class: 'limit' },
      html('div', {}, html('h3', {}, name), details.map((line) => html('p', { class: 'quiet' }, line))),
      chart.element, figures),
    update() {
      chart.show(history(requestsOf(name)));
      figures.replaceChildren(...rateFigures(requestsOf(name), rule.endsWith('shadow') ? 'Would deny' : 'Denied'));
    },
  };
}

function showLimits() {
  const inUse = samples.at(-1).limits;
  const named = new Set(rules.map((limit) => limit.name));
  const all = [...rules, ...['caller', 'override', 'cl.throttle']
    .filter((name) => name in inUse && !named.has(name))
    .map((name) => ({ name, rule: 'each request brings its own rate' }))];
  const isLong = all.length > MOST_LIMITS_SHOWN;
  const wanted = all.filter(({ name }) => !isLong || name.includes(byId('filter').value.trim().toLowerCase()));
  if (isLong) wanted.sort((a, b) => Object.hasOwn(inUse, b.name) - Object.hasOwn(inUse, a.name));

  rows = new Map(wanted.slice(0, MOST_LIMITS_SHOWN)
    .map((limit) => [limit.name, rows.get(limit.name) ?? limitRow(limit)]));
  byId('limits').replaceChildren(...[...rows.values()].map((row) => row.element));
  rows.forEach((row) => row.update());
  byId('filter').hidden = !isLong;
  byId('more').hidden = wanted.length === rows.size;
  byId('more').textContent = `And ${number(wanted.length - rows.size)} more.`;
}

/** Left alone while they stay the same, so that a screen reader says them once. */
function showNotices(texts) {
  if (byId('notices').textContent !== texts.join('')) byId('notices').replaceChildren(...texts.map(notice));
}

function problems({ health, failures }) {
  const failed = failures - lately()[0].failures;
  return [
    ...(health.rules.error ? [`The rules did not reload, and the old ones stay in force: ${health.rules.error}`] : []),
    ...health.store.problems,
    ...health.warnings,
    ...(failed > 0 ? ['Some calls are getting no decision; ratewell_failures_total in /metrics has the causes.'] : []),
  ];
}

async function refresh() {
  const live = await ask('dashboard/live');
  if (live.started !== samples.at(-1)?.started) [samples, rulesVersion] = [[], null];
  samples = [...samples.slice(-SECONDS_SHOWN), { ...live, seenAt: Date.now() }];
  if (live.rules_version !== rulesVersion) {
    rules = await ask('dashboard/rules');
    rulesVersion = live.rules_version;
    rows.clear();
    offerLookup(rules, ask);
  }
  byId('sign-in').hidden = true;
  byId('live').hidden = false;
  showNotices(problems(live));
  showOverview(live);
  showDeniedMost(live.denied_most, ask);
  showLimits();
}

async function poll() {
  try {
    await refresh();
  } catch (error) {
    byId('live').hidden = true;
    byId('sign-in').hidden = error.status !== 401;
    if (error.status === 401) {
      showNotices(token ? ['That is not the token.'] : []);
      byId('token').focus();
      return;
    }
    showNotices([error.message]);
  }
  clearTimeout(nextPoll);
  nextPoll = setTimeout(poll, 1000);
}

byId('overview').append(overall.element);
byId('filter').oninput = showLimits;
byId('sign-in').onsubmit = (event) => {
  event.preventDefault();
  token = byId('token').value.trim();
  sessionStorage.setItem('token', token);
  poll();
};
poll();
