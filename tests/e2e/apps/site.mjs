// Usage: site.mjs FRAMEWORK PORT. SITE has the options of the application's middleware, and of
// each route's. In them, `key` names what to take it from, and `request` the cost.

import { PassThrough } from 'node:stream';

import express from 'express';
import fastify from 'fastify';
import Koa from 'koa';
import { fastifyRateLimit, koaRateLimit, rateLimit } from 'ratewell';

const [framework, port] = [process.argv[2], Number(process.argv[3])];
const { app: shared, routes } = JSON.parse(process.env.SITE);

const optionsOf = ({ key, request: cost, on_unavailable: onUnavailable, ...options }) => ({
  ...options,
  onUnavailable,
  timeoutMs: 30_000,
  key: key && ((incoming) => (key === 'ip' ? incoming.ip : incoming.headers.user)),
  request: cost && (async (incoming) => ({ cost, ttl: incoming.headers.ttl, attributes: { user: incoming.headers.user } })),
});

// Work for a concurrency limit, by the last part of the path.
const jobs = {
  stream() {
    const body = new PassThrough();
    const timer = setInterval(() => body.write('more'), 20);
    return body.on('close', () => clearInterval(timer));
  },
  silent: () => new Promise(() => {}),
  fail() { throw new Error('the work failed'); },
};
const answer = async (path) => jobs[path.split('/').at(-1)]?.() ?? '"hello"';

if (framework === 'express') {
  const app = express().set('trust proxy', '127.0.0.1');
  for (const options of shared) app.use('/api', rateLimit(optionsOf(options)));
  for (const [path, options] of Object.entries(routes)) app.get(path, rateLimit(optionsOf(options)));
  app.use((request, response, next) => answer(request.path)
    .then((body) => (body.pipe ? body.pipe(response) : response.json('hello')), next))
    .listen(port, '127.0.0.1');
} else if (framework === 'fastify') {
  const app = fastify({ trustProxy: '127.0.0.1', logger: { level: 'warn' } });
  const hello = ({ url }) => answer(url);
  for (const options of shared) app.addHook('onRequest', fastifyRateLimit(optionsOf(options)));
  for (const [path, options] of Object.entries(routes)) {
    app.get(path, { onRequest: fastifyRateLimit(optionsOf(options)) }, hello);
  }
  await app.all('/*', hello).listen({ port, host: '127.0.0.1' });
} else {
  const app = new Koa().use((context, next) => {
    if (context.ip === '127.0.0.1') context.request.ip = context.get('X-Forwarded-For') || context.ip;
    return next();
  });
  for (const options of shared) app.use(koaRateLimit(optionsOf(options)));
  for (const [path, options] of Object.entries(routes)) {
    const limit = koaRateLimit(optionsOf(options));
    app.use((context, next) => (context.path === path ? limit(context, next) : next()));
  }
  app.use(async (context) => { context.body = await answer(context.path); }).listen(port, '127.0.0.1');
}
