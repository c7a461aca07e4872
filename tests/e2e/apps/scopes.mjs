// Ends a scope in each way, and prints what the limits hold afterwards.
import { setTimeout } from 'node:timers/promises';

import { Ratewell } from 'ratewell';

const ratewell = new Ratewell({ timeoutMs: 30_000 });
const request = { attributes: { user: 'ann', tokens: 100 } };
const used = async () => (await ratewell.peek(request)).limits.map((limit) => limit.used);
const show = async (outcome) => console.log(JSON.stringify([outcome, ...await used()]));
const run = (work, asked = request) => ratewell.withReservation(asked, work).catch((error) => error.name).then(show);

const scenes = {
  async ways_out() {
    await run(() => 'done');
    await run((held) => { held.attributes.tokens = 30; throw new RangeError(); });
    await run((held) => { held.cost = 0; return 'cancelled'; });
    await run(() => ratewell.withReservation(request, () => 'ran'));
    await run((held) => { held.cost = -1; });
    await run((held) => { held.attributes = { tokens: 5 }; return 'replaced'; });
    await run((held) => { held.attributes.user = 'other'; return 'changed'; });
  },
  async renewed() {
    await run(async (held) => {
      await setTimeout(4000);
      const [, slots] = await used();
      for (const limit of ['slots', 'tokens']) await ratewell.reset({ ...request, limit });
      while (!held.isLost) await setTimeout(10);
      return slots;
    }, { ...request, ttl: '3s' });
  },
  async never_answered() {
    await run(() => 'ran');
    await new Promise((resolve) => process.stdin.once('data', resolve));
  },
  async server_restarts() {
    await ratewell.withReservation(request, async (held) => {
      held.attributes.tokens = 7;
      console.log('holding');
      await new Promise((resolve) => process.stdin.once('data', resolve));
    });
    console.log('left');
  },
};
await scenes[process.argv[2]]();
