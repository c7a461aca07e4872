import express from 'express';
import { Ratewell, rateLimit } from 'ratewell';

express().use(rateLimit());
express().post('/', rateLimit({ request: (request: express.Request) => ({ key: request.body.name, rate: '5/s' }) }));
express().post('/', rateLimit({ request: (request) => ({ key: request.body.name, rate: '5/s' }) }), (_, to) => { to.end(); });
// @ts-expect-error A cost is a number.
new Ratewell().check({ cost: '1' });
