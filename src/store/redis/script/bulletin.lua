-- Adds to what processes tell each other, or reads it. Each of the two sorted sets is scored by the
-- time of writing, which only rises, and drops what is old.
local history, reports = KEYS[1], KEYS[2]
local verb, now = ARGV[1], tonumber(ARGV[2])
local HISTORY_SECONDS, REPORT_SECONDS = 900, 5

if not now then
  local time = redis.call('TIME')
  now = time[1] * 1000000 + time[2]
end

local function text(number) return string.format('%.0f', number) end

if verb == 'read' then
  local after, most = '(' .. ARGV[3], ARGV[4]
  return {
    now,
    redis.call('ZRANGE', history, after, '+inf', 'BYSCORE', 'LIMIT', 0, most),
    redis.call('ZRANGE', reports, text(now - REPORT_SECONDS * 1000000), '+inf', 'BYSCORE'),
  }
end

local function append(key, seconds, first, last)
  local newest = redis.call('ZRANGE', key, -1, -1, 'WITHSCORES')[2]
  local time = math.max(now, (tonumber(newest) or 0) + 1)
  for i = first, last do
    local stamp = text(time + i - first)
    redis.call('ZADD', key, stamp, stamp .. ' ' .. ARGV[i])
  end
  local old = #redis.call('ZRANGE', key, '-inf', text(now - seconds * 1000000), 'BYSCORE')
  if old > 0 then redis.call('ZREMRANGEBYRANK', key, 0, old - 1) end
  redis.call('EXPIRE', key, seconds)
end

if ARGV[3] ~= '' then append(reports, REPORT_SECONDS, 3, 3) end
append(history, HISTORY_SECONDS, 4, #ARGV)
return { now, {}, {} }
