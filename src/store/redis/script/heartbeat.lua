-- Records that a process is alive, or that it is leaving, and counts the fleet. Each member of the
-- sorted set is a process, scored by its last heartbeat.

local key, process, verb, now = KEYS[1], ARGV[1], ARGV[2], tonumber(ARGV[3])
local SILENCE = 10000000
if not now then
  local time = redis.call('TIME')
  now = time[1] * 1000000 + time[2]
end
local function text(number) return string.format('%.0f', number) end

redis.call('ZADD', key, verb == 'leave' and '0' or text(now), process)
local cutoff = verb == 'prune' and text(now - SILENCE) or '0'
local gone = #redis.call('ZRANGE', key, '-inf', cutoff, 'BYSCORE')
if gone > 0 then redis.call('ZREMRANGEBYRANK', key, '0', text(gone - 1)) end
redis.call('EXPIRE', key, '60')
return { redis.call('ZCARD', key), now }
