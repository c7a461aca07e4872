import express from 'express';
import fastify, { type FastifyRequest } from 'fastify';
import Koa from 'koa';
import { fastifyRateLimit, koaRateLimit, Ratewell, rateLimit } from 'ratewell';

express().use(rateLimit());
express().post('/', rateLimit({ request: (request: express.Request) => ({ key: request.body.name, rate: '5/s' }) }));
express().post('/', rateLimit({ request: (request) => ({ key: request.body.name, rate: '5/s' }) }), (_, to) => { to.end(); });
express().use(rateLimit({ embedded: true, rate: '5/s', key: (request) => request.get('user') }));

fastify().addHook('onRequest', fastifyRateLimit({ rate: '5/s', key: (request) => request.hostname }));
fastify().get('/', { onRequest: fastifyRateLimit({ key: (request: FastifyRequest) => request.id }) }, async () => '');
new Koa().use(koaRateLimit({ rate: '5/s', key: (context) => context.get('user') }));

void new Ratewell().withReservation({ ttl: '5m' }, async (held) => (held.cost = 3)).then((rows) => rows.toFixed());

void new Ratewell().block({ limit: 'vendor', for: '3s' }).then(({ id }) => new Ratewell().lift(id))
  .then((lifted) => lifted?.ends?.getTime());

// @ts-expect-error A rate needs a limit.
new Ratewell().override({ key: 'acme', rate: 5000 });
// @ts-expect-error A cost is a number.
new Ratewell().check({ cost: '1' });
