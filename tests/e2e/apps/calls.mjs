// Makes the call on each line of its input, and prints what it gave, with names as Python has them.

import { createInterface } from 'node:readline';

import { Ratewell } from 'ratewell';

const { timeout, on_unavailable: onUnavailable, ...options } = JSON.parse(process.argv[2]);
const ratewell = new Ratewell({ ...options, onUnavailable, timeoutMs: timeout * 1000 });
for await (const line of createInterface(process.stdin)) {
  const [name, { timeout: patience, ...request }] = JSON.parse(line);
  const result = await ratewell[name](request, { timeoutMs: patience * 1000 })
    .catch((error) => ({ error: error.name, message: error.message }));
  console.log(JSON.stringify(result).replace(/"[a-z]\w+":/g,
    (key) => key.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)));
}
