// rate-limiter-flexible behind Node's bare HTTP server. Usage: node flexible.js PORT REDIS_PORT

import { once } from 'node:events';
import { createServer } from 'node:http';

import Redis from 'ioredis';
import { RateLimiterRedis } from 'rate-limiter-flexible';

const [port, redisPort] = process.argv.slice(2).map(Number);
const storeClient = new Redis({
  host: '127.0.0.1',
  port: redisPort,
  enableAutoPipelining: true,
  enableOfflineQueue: false,
});
const limiter = new RateLimiterRedis({ storeClient, points: 1000, duration: 86400 });
await once(storeClient, 'ready');

createServer((request, response) => {
  const answer = (status) => {
    response.statusCode = status;
    response.end();
  };
  limiter.consume(request.url.slice(request.url.indexOf('=') + 1)).then(
    () => answer(204),
    (refusal) => answer(refusal instanceof Error ? 500 : 429),
  );
}).listen(port, '127.0.0.1');
