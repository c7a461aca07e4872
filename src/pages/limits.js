// A card for each limit: its rule, its counts, and the subjects that stand out under it.

import { ask } from './api.js';
import { sparkline } from './charts.js';
import { stepsOf, total } from './history.js';
import { byId, figure, html, number } from './page.js';
import { subjectList } from './subjects.js';
import { keyedList, update } from './updates.js';
import { counted, timeSpan } from './wording.js';

const MOST_LIMITS_SHOWN = 30;
const MOST_OVERRIDES_SHOWN = 5;
const MOST_HANDLES_IN_A_PEEK = 100;
const CALLERS_LIMITS = ['caller', 'override', 'cl.throttle'];

let live;
let rules = [];
/** What the last peek said of the rows whose present state is shown. */
let states = new Map();

const keyOf = (limit, row) => `${limit.name} ${row.id}`;

function ruleLines({ rule, match, unless, overrides = [] }) {
  return [
    [rule, match && `for ${match}`, unless && `unless ${unless}`].filter(Boolean).join(', '),
    ...overrides.slice(0, MOST_OVERRIDES_SHOWN).map((quota) => `or ${quota}`),
    ...(overrides.length > MOST_OVERRIDES_SHOWN ? ['and further overrides'] : []),
  ];
}

function countFigures(limit, history) {
  const [denied, inShadow] = [total(history.denied), total(history.shadow_denied)];
  return [
    figure('Admitted', number(total(history.allowed))),
    (denied > 0 || !limit.shadow) && figure('Denied', number(denied), { tone: denied > 0 ? 'bad' : '' }),
    (inShadow > 0 || limit.shadow) && figure('Would deny', number(inShadow), { tone: inShadow > 0 ? 'caution' : '' }),
    (total(history.lockouts) > 0 || limit.lockout) && figure('Lockouts', number(total(history.lockouts))),
  ];
}

function remarksOn(limit, { missing, skipped, exempt }) {
  return [
    limit.shadow && 'In shadow: its rate turns nobody away.',
    total(missing) && `${counted(total(missing), 'request')} ${limit.shadow ? 'would be ' : ''}denied for a missing `
      + 'attribute (on_missing: deny), with no subject to list.',
    total(exempt) && `An exemption let ${counted(total(exempt), 'request')} past it.`,
    total(skipped) && `It skipped ${counted(total(skipped), 'request')} that lacked something it needs.`,
  ].filter(Boolean).join(' ');
}

function deniedRows(limit, { denied }) {
  return denied.map((row) => ({
    ...row,
    // A subject has both kinds just after the limit has left or entered shadow.
    id: `${row.id} ${row.shadow}`,
    amount: row.shadow && !limit.shadow ? `${number(row.count)} in shadow` : number(row.count),
    size: row.count,
  }));
}

function usingRows(limit, { using }) {
  if (!limit.concurrent) return using.map((row) => ({ ...row, amount: number(row.count), size: row.count }));
  return using.flatMap((row) => {
    const state = states.get(keyOf(limit, row));
    return state?.used > 0 ? [{ ...row, amount: `${number(state.used)} of ${number(state.limit)}`, size: state.used }] : [];
  }).sort((a, b) => b.size - a.size);
}

/** The longest first. The server's order, by when each was last seen, would keep changing. */
function lockedRows(limit, { locked }) {
  return locked.flatMap((row) => {
    const { reason, retry_after_ms: wait } = states.get(keyOf(limit, row)) ?? {};
    return reason === 'lockout' ? [{ ...row, amount: wait === null ? '' : `${timeSpan(wait)} left`, size: 0, wait }] : [];
  }).sort((a, b) => b.wait - a.wait);
}

function limitCard({ name }) {
  const rule = html('div', {});
  const figures = html('dl', { class: 'figures' });
  const remarks = html('p', { class: 'quiet' });
  const chart = sparkline(`Admitted and denied by ${name}`);
  const [denied, using, locked] = ['denied', 'allowed', 'denied'].map(subjectList);
  const activity = html('div', { class: 'stack' }, chart.element, remarks,
    html('div', { class: 'lists' }, html('div', { class: 'stack' }, denied.element, locked.element), using.element));
  const element = html('section', { class: 'card limit', 'aria-label': name },
    html('div', { class: 'summary' }, html('div', {}, html('h2', {}, name), rule), figures), activity);

  function show({ limit, counts }) {
    element.classList.toggle('shadow', Boolean(limit.shadow));
    update(rule, ruleLines(limit).map((line) => html('p', { class: 'quiet' }, line)));
    update(figures, counts ? countFigures(limit, counts.history) : html('div', { class: 'quiet' }, 'No requests'));
    activity.hidden = !counts;
    if (!counts) return;
    const { history } = counts;
    chart.show(stepsOf(live, [history.allowed], [history.denied, history.shadow_denied]));
    update(remarks, remarksOn(limit, history));
    const lately = 'last 1 to 2 min';
    denied.show(limit, limit.shadow ? 'Would deny most' : 'Denied most', lately, deniedRows(limit, counts));
    using.show(limit, ...(limit.concurrent ? ['Slots in use', 'now'] : ['Using most', lately]), usingRows(limit, counts));
    locked.show(limit, limit.shadow ? 'Would be locked out' : 'Locked out', 'now', lockedRows(limit, counts));
  }
  return { element, show };
}

const showCards = keyedList(byId('limits'), ({ limit }) => limitCard(limit));

/** Those in this server's rules, and any others that the fleet has counted. */
function allLimits() {
  const named = new Set(rules.map((limit) => limit.name));
  const others = Object.keys(live.limits).filter((name) => !named.has(name)).sort().map((name) => ({
    name,
    rule: CALLERS_LIMITS.includes(name) ? 'each request brings its own rate' : "not in this server's rules now",
  }));
  return [...rules, ...others].map((limit) => ({
    id: limit.name, limit, counts: Object.hasOwn(live.limits, limit.name) ? live.limits[limit.name] : null,
  }));
}

/** In the rules' order. Of too many, those that deny come first, and then those in use. */
function chooseLimits() {
  const all = allLimits();
  const isLong = all.length > MOST_LIMITS_SHOWN;
  const filter = isLong ? byId('filter').value.trim().toLowerCase() : '';
  const wanted = all.filter(({ id }) => id.toLowerCase().includes(filter));
  const rank = ({ counts }) => (counts ? 1 + Math.sign(total(counts.history.denied)) : 0);
  if (isLong) wanted.sort((a, b) => rank(b) - rank(a));
  return { isLong, shown: wanted.slice(0, MOST_LIMITS_SHOWN), more: wanted.length - MOST_LIMITS_SHOWN };
}

function draw() {
  const { isLong, shown, more } = chooseLimits();
  showCards(shown);
  byId('filter').hidden = !isLong;
  const none = isLong ? 'No limit has that in its name.' : 'This server has no rules, and no request has brought its own.';
  update(byId('limits-note'), more > 0 && `And ${number(more)} more, which the filter finds.`, shown.length === 0 && none);
}

async function peekAtRows() {
  const rows = chooseLimits().shown.filter(({ counts }) => counts).flatMap(({ limit, counts }) =>
    [...counts.locked, ...(limit.concurrent ? counts.using : [])].map((row) => [keyOf(limit, row), row.handle]));
  const found = new Map();
  while (rows.length > 0) {
    const some = rows.splice(0, MOST_HANDLES_IN_A_PEEK);
    const reply = await ask('dashboard/peek', { handles: some.map(([, handle]) => handle) });
    some.forEach(([key], index) => found.set(key, reply.states[index]));
  }
  states = found;
}

export async function showLimits(latest, rulesInForce) {
  [live, rules] = [latest, rulesInForce];
  try {
    await peekAtRows();
  } finally {
    draw();
  }
}

byId('filter').oninput = draw;
