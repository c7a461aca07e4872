// One Express site, with either limiter. Usage: node express.js PORT URL [ALGORITHM]

import { once } from 'node:events';

import express from 'express';
import Redis from 'ioredis';
import { RateLimiterRedis } from 'rate-limiter-flexible';
import { rateLimit } from 'ratewell';

const [port, url, algorithm] = process.argv.slice(2);

async function flexible() {
  const storeClient = new Redis(url, { enableAutoPipelining: true, enableOfflineQueue: false });
  const limiter = new RateLimiterRedis({ storeClient, points: 1000, duration: 86400 });
  await once(storeClient, 'ready');
  return (request, response, next) => {
    limiter.consume(request.query.key).then(
      () => next(),
      (refusal) => response.sendStatus(refusal instanceof Error ? 500 : 429),
    );
  };
}

express()
  .use(url.startsWith('redis:')
    ? await flexible()
    : rateLimit({ url, rate: '1000/day', algorithm, name: 'site', key: (request) => request.query.key }))
  .get('/', (request, response) => response.send('Hello'))
  .listen(Number(port), '127.0.0.1');
