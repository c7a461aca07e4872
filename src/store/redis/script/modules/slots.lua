-- Keeps what a subject's open reservations hold: the twin of algorithms/slots.cpp, on sorted sets.
--
-- Rank 0 is the head: the tag, the total weight, the number of holders and the last expiry. Each
-- later member is a holder, scored by its expiry. The released ACL has no ZREM, so a member that is
-- to go gets the score 1, and is then removed by its rank.
local now, seconds_to_live = ...
local HEAD, SECOND = '<Hddd', 1000000

local function text(number) return string.format('%.0f', number) end

local function save(slots, score, member)
  local key, old = slots.key, slots.head
  slots.first = nil
  if slots.count == 0 then
    slots.used, slots.ends_at, slots.kept_until, slots.head, slots.leaving = 0, 0, 0, nil, 0
    return old and redis.call('DEL', key)
  end
  slots.head = struct.pack(HEAD, slots.tag, slots.used, slots.count, slots.ends_at)
  local command = { 'ZADD', key, '0', slots.head, score, member }
  if old and old ~= slots.head then
    local last = score and 6 or 4
    command[last + 1], command[last + 2], slots.leaving = '1', old, slots.leaving + 1
  end
  redis.call(unpack(command))
  if slots.leaving > 0 then redis.call('ZREMRANGEBYRANK', key, '1', text(slots.leaving)) end
  slots.leaving = 0
  if slots.ends_at >= slots.kept_until then
    slots.kept_until = slots.ends_at - slots.ends_at % SECOND + SECOND
    redis.call('EXPIRE', key, seconds_to_live(slots.kept_until))
  end
end

local function drop_expired(slots)
  for _, member in ipairs(redis.call('ZRANGE', slots.key, '2', text(now), 'BYSCORE')) do
    if #member ~= 24 then return false end
    slots.used = slots.used - struct.unpack('<d', member, 9)
    slots.count, slots.leaving = slots.count - 1, slots.leaving + 1
  end
  save(slots)
  return true
end

-- With the holders that have expired removed. `is_foreign` is for a key that holds something else.
local function open(key, tag)
  local members = redis.pcall('ZRANGE', key, '0', '1')
  local head, first = members[1], members[2]
  local slots = {
    key = key, tag = tag, head = head, first = first, used = 0, count = 0, ends_at = 0,
    kept_until = 0, leaving = 0, is_foreign = members.err or head,
  }
  if not (first and #head == 26 and #first == 24) then return slots end
  local found_tag, used, count, ends_at = struct.unpack(HEAD, head)
  if not (found_tag == tag and used >= 0 and count >= 1 and used + count + ends_at < 2 ^ 53) then
    return slots
  end
  slots.used, slots.count, slots.ends_at = used, count, ends_at
  slots.kept_until = ends_at - ends_at % SECOND + SECOND
  slots.is_foreign = struct.unpack('<d', first) <= now and not drop_expired(slots)
  return slots
end

-- A holder is its expiry, its weight, and the two halves of its id. These are followed by `save`.

-- Returns the score and the member to save.
local function hold(slots, expiry, weight, high, low)
  if weight == 0 or expiry <= now then return end
  slots.used, slots.count = slots.used + weight, slots.count + 1
  slots.ends_at = math.max(slots.ends_at, expiry)
  return text(expiry), struct.pack('<ddI4I4', expiry, weight, high, low)
end

-- Returns whether it was still held. It `stays` if it is about to be held again.
local function release(slots, stays, expiry, weight, high, low)
  if expiry <= now or weight == 0 then return expiry > now end
  if not slots.head then return false end
  local member = struct.pack('<ddI4I4', expiry, weight, high, low)
  -- A set that is about to be deleted need not be changed first.
  local is_last = slots.count == 1 and member == slots.first and not stays
  if not is_last and redis.call('ZADD', slots.key, 'XX', 'CH', '1', member) == 0 then
    return false
  end
  slots.used, slots.count, slots.leaving = slots.used - weight, slots.count - 1, slots.leaving + 1
  return true
end

return open, hold, release, save
