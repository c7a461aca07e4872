-- Reads or changes the overrides. Each change gets a later time than the one before, so that a
-- process can ask for those that it has not seen. A lift is a change to an override that has ended.
local head, records, changes, ends = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local verb, now = ARGV[1], tonumber(ARGV[2])
local NEVER = 9000000000000000
-- The first byte of a block's terms.
local BLOCK = 0
-- For this long an override that has ended is kept, so that processes hear of a lift.
local NOTICE = 60000000
local KEYS_OUTLIVE_SECONDS = 86400

if not now then
  local time = redis.call('TIME')
  now = time[1] * 1000000 + time[2]
end

local function text(number) return string.format('%.0f', number) end

local stored_head = redis.call('MGET', head)[1] or ''
-- The time of the first change and of the last, and of the last that has been dropped.
local first, last, dropped = string.match(stored_head, '^(%d+) (%d+) (%d+)$')

if verb == 'read' then
  local page = redis.call('ZRANGE', changes, '(' .. ARGV[3], '+inf', 'BYSCORE', 'LIMIT', 0, ARGV[4])
  if #page == 0 or not first then return { now, stored_head, 0, {} } end
  local up_to = tonumber(redis.call('ZSCORE', changes, page[#page]))
  return { now, stored_head, up_to, redis.call('HMGET', records, unpack(page)) }
end

last, dropped = tonumber(last) or 0, tonumber(dropped) or 0

local function end_of(id) return tonumber(redis.call('ZSCORE', ends, id)) or 0 end

local function store(id, ends_at, terms)
  last = math.max(now, last + 1)
  first = first or text(last)
  local record = table.concat({ id, text(last), text(ends_at), terms }, ' ')
  redis.call('HSET', records, id, record)
  redis.call('ZADD', changes, text(last), id)
  redis.call('ZADD', ends, text(ends_at), id)
  return record
end

-- A script has no rollback, so a missing permission must show before anything changes.
-- After a first write that frees memory, Redis lets the script go on even if it is full.
local function try_commands()
  redis.call('HMGET', records, '')
  redis.call('ZREM', ends, '')
  redis.call('HDEL', records, '')
  redis.call('HSET', records, '', '')
  redis.call('HDEL', records, '')
  redis.call('PERSIST', head)
end

local results = {}
if verb == 'lift' then
  local id, set_by = ARGV[3], tonumber(ARGV[4])
  local changed = tonumber(redis.call('ZSCORE', changes, id)) or 0
  if changed > set_by then return { now, stored_head, changed, {} } end
  if end_of(id) > now then results = redis.call('HMGET', records, id) end
  try_commands()
  -- Even if Redis has lost it, since processes may have kept their copies.
  store(id, now, '')
else
  local count, counted = redis.call('ZCOUNT', ends, '(' .. text(now), '+inf'), {}
  for i = 4, #ARGV, 3 do
    local id = ARGV[i]
    if not counted[id] and end_of(id) <= now then count, counted[id] = count + 1, true end
  end
  if next(counted) and count > tonumber(ARGV[3]) then return { now, '', 0, {} } end
  try_commands()
  for i = 4, #ARGV, 3 do
    local id, length, terms = ARGV[i], tonumber(ARGV[i + 1]), ARGV[i + 2]
    local ends_at = length and now + length or NEVER
    if string.byte(terms) == BLOCK then ends_at = math.max(ends_at, end_of(id)) end
    results[#results + 1] = store(id, ends_at, terms)
  end
end

local over = redis.call('ZRANGE', ends, '-inf', text(now - NOTICE), 'BYSCORE', 'LIMIT', 0, 1000)
for _, id in ipairs(over) do
  dropped = math.max(dropped, tonumber(redis.call('ZSCORE', changes, id)) or 0)
end
if #over > 0 then
  redis.call('HDEL', records, unpack(over))
  redis.call('ZREM', changes, unpack(over))
  redis.call('ZREM', ends, unpack(over))
end

stored_head = table.concat({ first, text(last), text(dropped) }, ' ')
redis.call('SET', head, stored_head)
local latest_end = end_of(redis.call('ZRANGE', ends, -1, -1)[1])
for _, key in ipairs(KEYS) do
  if latest_end == NEVER then
    redis.call('PERSIST', key)
  else
    redis.call('EXPIRE', key, text((latest_end - now) / 1000000 + KEYS_OUTLIVE_SECONDS))
  end
end
return { now, stored_head, last, results }
