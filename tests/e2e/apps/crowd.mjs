// Calls from many tasks until its input ends, and prints how many were allowed, or the first error.
// Arguments: the options, and the longest pause in milliseconds.

import { setTimeout } from 'node:timers/promises';

import { Ratewell } from 'ratewell';

const ratewell = new Ratewell({ ...JSON.parse(process.argv[2]), timeoutMs: 30_000 });
let [allowed, goesOn] = [0, true];
process.stdin.resume().on('end', () => { goesOn = false; });
await Promise.all(Array.from({ length: 16 }, async () => {
  while (goesOn) {
    if ((await ratewell.check({ key: 'crowd' })).allowed) allowed += 1;
    await setTimeout(Math.random() * process.argv[3]);
  }
}));
console.log(allowed);
