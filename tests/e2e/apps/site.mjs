import express from 'express';
import { rateLimit } from 'ratewell';

express()
  .set('trust proxy', '127.0.0.1')
  .use('/api', rateLimit({
    timeoutMs: 30_000,
    onUnavailable: process.env.ON_UNAVAILABLE,
    request: async (request) => ({ attributes: { user: request.get('user') } }),
  }))
  .use((request, response) => response.json('hello'))
  .listen(process.argv[2], '127.0.0.1');
