// The processes that share the store, each with its health and its version of the rules.

import { byId, figure, html, number } from './page.js';
import { folding, update } from './updates.js';
import { counted, timeSpan } from './wording.js';

const MOST_SHOWN = 8;

let latest = [];
const fold = folding(byId('all-processes'), MOST_SHOWN, () => showProcesses(latest));

const isUp = (process) => process.state === 'up';

/** The one that most running processes have. This server's wins a tie. */
function usualVersion(processes) {
  const votes = new Map();
  for (const { rules_version: version, is_this: isThis } of processes.filter(isUp)) {
    votes.set(version, (votes.get(version) ?? 0) + (isThis ? 1.5 : 1));
  }
  return [...votes].sort(([, a], [, b]) => b - a)[0]?.[0];
}

function conditionOf({ state, status }) {
  if (state === 'gone') return { name: 'Gone', tone: 'bad' };
  if (state === 'stopped') return { name: 'Stopped', tone: '' };
  return status === 'ok' ? { name: 'Up', tone: 'good' } : { name: 'Degraded', tone: 'bad' };
}

function timeText({ state, silent_ms: silent, uptime_ms: uptime }) {
  if (state === 'up') return `up ${timeSpan(uptime)}`;
  return state === 'gone' ? `silent for ${timeSpan(silent)}` : `stopped ${timeSpan(silent)} ago`;
}

function processRow(process, differs) {
  const { name, tone } = conditionOf(process);
  return html('li', {},
    html('div', { class: 'title' },
      html('p', {}, html('code', {}, process.name), process.is_this ? html('span', { class: 'quiet' }, ' (this one)') : null),
      html('span', { class: `tag ${tone}` }, name)),
    html('p', { class: 'quiet' }, `${counted(process.checks, 'check')}, ${timeText(process)}`),
    html('p', { class: 'quiet' }, 'rules ', html('code', {}, process.rules_version), ' ',
      differs ? html('span', { class: 'tag caution' }, 'Differs') : null),
    (isUp(process) ? [...process.problems, ...process.warnings] : [])
      .map((text) => html('p', { class: 'quiet bad' }, text)));
}

export function showProcesses(processes) {
  latest = processes;
  const usual = usualVersion(processes);
  const differs = (process) => isUp(process) && process.rules_version !== usual;
  // What needs a look comes first, so that a long list does not fold it away.
  const rank = (process) => {
    if (conditionOf(process).tone === 'bad' || differs(process)) return 0;
    return isUp(process) ? 1 : 2;
  };
  const sorted = [...processes].sort((a, b) => rank(a) - rank(b) || a.name.localeCompare(b.name));
  update(byId('processes'), fold(sorted).map((process) => processRow(process, differs(process))));
}

export function processesFigure(processes) {
  const running = processes.filter(isUp);
  const gone = processes.filter((process) => process.state === 'gone').length;
  const degraded = running.filter((process) => process.status !== 'ok').length;
  const versions = new Set(running.map((process) => process.rules_version)).size;
  const troubles = [
    gone && `${number(gone)} gone`,
    degraded && `${number(degraded)} degraded`,
    versions > 1 && `${versions} versions of the rules`,
  ].filter(Boolean);
  return figure('Processes', `${number(running.length)} up`, {
    note: troubles.join(', ') || (running.length > 1 ? 'all with the same rules' : null),
    tone: troubles.length > 0 ? 'caution' : '',
  });
}
