// Makes the call on each line of its input, and prints what it gave, with names as Python has them.

import { createInterface } from 'node:readline';

import { Ratewell } from 'ratewell';

const { timeout, on_unavailable: onUnavailable, ...options } = JSON.parse(process.argv[2]);
const ratewell = new Ratewell({ ...options, onUnavailable, timeoutMs: timeout * 1000 });
const lines = createInterface(process.stdin)[Symbol.asyncIterator]();

const show = (result) => console.log(JSON.stringify(result).replace(/"[a-z]\w+":/g,
  (key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)));

/** A scope's work shows its decision, and lasts until the next line. */
async function work(held) {
  show(held.decision);
  await lines.next();
  return { isLost: held.isLost };
}

function call(name, { timeout: patience = 0, for_: duration, ...request }) {
  if (name === 'lift') return ratewell.lift(request.id);
  if (name === 'reservation') return ratewell.withReservation(request, work, { timeoutMs: patience * 1000 });
  return ratewell[name]({ ...request, ...(duration && { for: duration }) }, { timeoutMs: patience * 1000 });
}

for await (const line of lines) {
  show(await call(...JSON.parse(line)).catch((error) => ({ error: error.name, message: error.message })));
}
