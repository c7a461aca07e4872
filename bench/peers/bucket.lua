-- The usual token bucket in Redis, as lean as it gets: a clock read, a GET, a SET, and one number.

local interval, burst = tonumber(ARGV[1]), tonumber(ARGV[2])
local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local full_at = math.max(tonumber(redis.call('GET', KEYS[1])) or now, now) + interval
local spare = burst * interval - (full_at - now)
if spare < 0 then return { 0, 0, -spare } end
-- Kept an hour longer, so that every key stays live for the whole benchmark.
redis.call('SET', KEYS[1], string.format('%d', full_at),
  'PX', string.format('%d', (full_at - now) / 1000 + 3600000))
return { 1, math.floor(spare / interval), 0 }
