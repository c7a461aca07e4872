-- Keeps sliding logs: the twin of `take` in algorithms/sliding_log.cpp, on sorted sets.
--
-- Rank 0 is the tag, so a set is never empty between two commands. Each later member is an entry,
-- scored by its expiry: the expiry, then the running total before and after it, modulo 2^48.

local now, seconds_to_live = ...

-- Nothing past the end, or for a member that is not ours. Rank -1 is the newest.
local function entry(log, rank)
  local member = log.members[rank + 1]
  if not member then
    if rank >= log.beyond then return nil end
    local index = string.format('%d', rank)
    member = redis.call('ZRANGE', log.key, index, index)[1]
    if not member then return nil end
    log.members[rank + 1] = member
  end
  if #member == 24 then
    local expiry, before, after = struct.unpack('<ddd', member)
    if expiry > 0 and before >= 0 and after >= 0 and expiry + before + after < 2 ^ 53 then
      return expiry, before, after
    end
  end
  log.foreign = true
end

-- The rank of the oldest live entry that outlives `time` and brings the use to `amount`, else the
-- one after the last. It is nearly always at the start, so steps widen before the search narrows.
local function search(log, time, amount)
  local low, high, step = log.first, log.beyond, 0
  while low < high do
    local rank = math.min(low + step, math.floor((low + high) / 2))
    local expiry, _, after = entry(log, rank)
    if not expiry or (expiry > time and (after - log.base) % 2 ^ 48 >= amount) then
      high = rank
    else
      low, step = rank + 1, 2 * step + 1
    end
  end
  return low
end

-- False for a key that holds something else.
local function open(key, marker)
  -- This covers a short log whole. The length of a longer one is never asked.
  local members = redis.pcall('ZRANGE', key, '0', '8')
  if members.err or (members[1] or marker) ~= marker then return false end
  local size = #members
  members[1] = marker
  -- Ranks from `first` on are live. `added` is the part of `used` that Redis does not have yet.
  local log = {
    key = key, members = members, beyond = size < 9 and size or math.huge, first = 1, base = 0,
    used = 0, empty_at = 0, added = 0,
  }
  local expiry, base = entry(log, 1)
  if expiry and expiry <= now then
    log.first = search(log, now, 0)
    expiry, base = entry(log, log.first)
  end
  if expiry then
    local empty_at, _, total = entry(log, size < 9 and size - 1 or -1)
    if total then log.base, log.used, log.empty_at = base, (total - base) % 2 ^ 48, empty_at end
  end
  return not log.foreign and log
end

-- All that the sender needs in order to work out its answer: what is used and when the log is
-- empty, and when its oldest `amount` will have expired. Also returns whether the key is ours.
local function summarise(log, amount)
  local expired_at = 0
  if log and amount > 0 and amount <= log.used then
    expired_at = entry(log, search(log, now, amount))
  else
    amount = 0
  end
  if not log or log.foreign or not expired_at then return struct.pack('<dddd', -1, 0, 0, 0) end
  return struct.pack('<dddd', log.used, log.empty_at, amount, expired_at), true
end

local function take(log, cost, count, expiry)
  -- With nothing available the newest entry is extended, so that debt cannot grow the log.
  if log.added == 0 and log.used > 0 and (expiry <= log.empty_at or log.used >= count) then
    log.extends = true
  end
  log.used, log.added = log.used + cost, log.added + cost
  if expiry > log.empty_at then log.empty_at = expiry end
end

-- Formatting such a number is slow, and a batch repeats it.
local scored, score

-- Writes what has been added, as one entry. The log must then be opened again.
local function save(log)
  local key, expiry, after = log.key, log.empty_at, (log.base + log.used) % 2 ^ 48
  local before = (after - log.added) % 2 ^ 48
  if log.extends then
    before = select(2, entry(log, log.beyond < 9 and log.beyond - 1 or -1))
    redis.call('ZREMRANGEBYRANK', key, '-1', '-1')
  end
  if expiry ~= scored then scored, score = expiry, string.format('%.0f', expiry) end
  local member = struct.pack('<ddd', expiry, before, after)
  if log.beyond == 0 then
    redis.call('ZADD', key, '0', log.members[1], score, member)
  else
    redis.call('ZADD', key, score, member)
  end
  if log.first > 1 then
    redis.call('ZREMRANGEBYRANK', key, '1', string.format('%d', log.first - 1))
  end
  redis.call('EXPIRE', key, seconds_to_live(expiry))
end

local function expiry_of_new_entry(period, step)
  local expiry = now + period + step - 1
  return expiry - expiry % step
end

return open, summarise, take, save, expiry_of_new_entry, entry, search
