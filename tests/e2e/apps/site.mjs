// Usage: site.mjs FRAMEWORK PORT. SITE has the options of the application's middleware, and of
// each route's. In them, `key` names what to take it from, and `request` the cost.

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
  request: cost && (async (incoming) => ({ cost, attributes: { user: incoming.headers.user } })),
});

if (framework === 'express') {
  const app = express().set('trust proxy', '127.0.0.1');
  for (const options of shared) app.use('/api', rateLimit(optionsOf(options)));
  for (const [path, options] of Object.entries(routes)) app.get(path, rateLimit(optionsOf(options)));
  app.use((request, response) => response.json('hello')).listen(port, '127.0.0.1');
} else if (framework === 'fastify') {
  const app = fastify({ trustProxy: '127.0.0.1', logger: { level: 'warn' } });
  const hello = async () => '"hello"';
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
  app.use((context) => { context.body = '"hello"'; }).listen(port, '127.0.0.1');
}
