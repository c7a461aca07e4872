// Makes the calls in its argument, and prints what each gave, with names as Python has them.

import { Ratewell } from 'ratewell';

const { options: { timeout, on_unavailable: onUnavailable, ...options }, calls } = JSON.parse(process.argv[2]);
const ratewell = new Ratewell({ ...options, onUnavailable, timeoutMs: timeout * 1000 });
const results = [];
for (const [name, { timeout: patience, ...request }] of calls) {
  results.push(await ratewell[name](request, { timeoutMs: patience * 1000 })
    .catch((error) => ({ error: error.name, message: error.message })));
}
console.log(JSON.stringify(results).replace(/"[a-z]\w+":/g,
  (key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)));
