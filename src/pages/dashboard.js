// Signs in, polls the server, and hands what it says to each part of the page.

import { ask, hasToken, setToken } from './api.js';
import { perSecond } from './history.js';
import { showLimits } from './limits.js';
import { offerLookup } from './lookup.js';
import { refreshOverrides } from './overrides.js';
import { showOverview } from './overview.js';
import { byId, notice } from './page.js';
import { showProcesses } from './processes.js';
import { refreshSubject } from './subject_panel.js';
import { refreshNow, update } from './updates.js';
import { clockTime } from './wording.js';

const POLL_MS = 2000;

let rules = [];
let rulesVersion = null;
let answeredAt = null;

const showNotices = (texts) => update(byId('notices'), texts.filter(Boolean).map(notice));

function problems(live) {
  const { rules: loaded, store, warnings } = live.health;
  return [
    loaded.error && `The rules did not reload, and the old ones stay in force: ${loaded.error}`,
    ...store.problems,
    live.is_partial && 'Redis cannot be read, so what this page says of other processes is old.',
    ...warnings,
    live.processes.some((each) => !each.is_this && each.state === 'up' && each.warnings.length > 0)
      && 'Another server has a warning, which is under Processes.',
    perSecond(live, live.history.failed) > 0
      && 'Some calls are malformed or failing; ratewell_failures_total in /metrics has the causes.',
  ];
}

async function refresh() {
  const live = await ask('dashboard/live');
  if (live.rules_version !== rulesVersion) {
    rules = await ask('dashboard/rules');
    rulesVersion = live.rules_version;
    offerLookup(rules);
  }
  answeredAt = Date.now();
  byId('sign-in').hidden = true;
  byId('live').hidden = false;
  byId('live').classList.remove('stale');
  showOverview(live);
  showProcesses(live.processes);
  // One part that fails must not take the others with it.
  const parts = await Promise.allSettled([showLimits(live, rules), refreshOverrides(), refreshSubject(live.health)]);
  showNotices([...new Set([...problems(live), ...parts.map((part) => part.reason?.message)])]);
}

function askForToken() {
  document.querySelectorAll('dialog').forEach((dialog) => dialog.close());
  byId('live').hidden = true;
  byId('sign-in').hidden = false;
  showNotices([hasToken() && 'That is not the token.']);
  byId('token').select();
  byId('token').focus();
}

/** The last figures stay, since they may be all that is known of what went wrong. */
async function showFailure(error) {
  byId('live').classList.add('stale');
  showNotices([answeredAt ? `${error.message}\nWhat is below is from ${clockTime(answeredAt)}.` : error.message]);
  await refreshSubject(null);
}

const next = (event) => new Promise((resolve) => document.addEventListener(event, resolve, { once: true }));

/** One refresh at a time, so that an old answer never replaces a newer one. */
async function poll() {
  let isWanted;
  let wake = () => {};
  document.addEventListener('refresh', () => {
    isWanted = true;
    wake();
  });
  for (;;) {
    isWanted = false;
    const error = await refresh().catch((thrown) => thrown);
    if (error?.status === 401) askForToken();
    else if (error) await showFailure(error);
    if (isWanted) continue;
    await new Promise((resolve) => {
      wake = resolve;
      if (error?.status !== 401) setTimeout(resolve, POLL_MS);
    });
    if (document.hidden) await next('visibilitychange');
  }
}

byId('sign-in').onsubmit = (event) => {
  event.preventDefault();
  setToken(byId('token').value.trim());
  refreshNow();
};
poll();
