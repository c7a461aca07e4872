-- Keeps what a subject's open reservations hold: the twin of algorithms/slots.cpp, on sorted sets.
--
-- Rank 0 is the head: the tag, the total weight, the number of holders and the last expiry. Each
-- later member is a holder, scored by its expiry. The released ACL has no ZREM, so a member that is
-- to go gets the score 1, and is then removed by its rank.
local now, seconds_to_live = ...
local HEAD, SECOND = '<Hddd', 1000000

local function score_of(time) return string.format('%.0f', time) end

-- Writes a head that has changed, and gives a member its score. `leaving` others are to go, from
-- rank 1 on. Returns whether that member was there already.
local function save(slots, score, member, leaving)
  local key, old = slots.key, slots.head
  slots.first = false
  if slots.count == 0 then
    slots.used, slots.ends_at, slots.kept_until, slots.head = 0, 0, 0, false
    return old and redis.call('DEL', key)
  end
  local head = struct.pack(HEAD, slots.tag, slots.used, slots.count, slots.ends_at)
  if not member and head == old then return end
  slots.head = head
  local added
  if not old then
    redis.call('ZADD', key, '0', head, score, member)
  else
    added = redis.call('ZADD', key, '0', head, '1', old, score or '1', member or old)
    redis.call('ZREMRANGEBYRANK', key, '1', leaving and string.format('%d', leaving + 1) or '1')
  end
  if slots.ends_at >= slots.kept_until then
    slots.kept_until = slots.ends_at - slots.ends_at % SECOND + SECOND
    redis.call('EXPIRE', key, seconds_to_live(slots.kept_until))
  end
  return added == 1
end

local function drop_expired(slots)
  local expired = redis.call('ZRANGE', slots.key, '2', score_of(now), 'BYSCORE')
  for _, member in ipairs(expired) do
    if #member ~= 24 then return false end
    slots.used, slots.count = slots.used - struct.unpack('<d', member, 9), slots.count - 1
  end
  if #expired > 0 then save(slots, nil, nil, #expired) end
  return #expired > 0
end

-- With the holders that have expired removed. `is_foreign` is for a key that holds something else.
local function open(key, tag)
  local members = redis.pcall('ZRANGE', key, '0', '1')
  local head, first = members[1], members[2]
  local slots = {
    key = key, tag = tag, head = head, first = first, used = 0, count = 0, ends_at = 0,
    kept_until = 0, is_foreign = members.err or head,
  }
  if not (first and #head == 26 and #first == 24) then return slots end
  local found_tag, used, count, ends_at = struct.unpack(HEAD, head)
  if not (found_tag == tag and used >= 0 and count >= 1 and used + count + ends_at < 2 ^ 53) then
    return slots
  end
  slots.used, slots.count, slots.ends_at = used, count, ends_at
  slots.kept_until = ends_at - ends_at % SECOND + SECOND
  slots.is_foreign = struct.unpack('<d', first) <= now
  if slots.is_foreign and drop_expired(slots) then return open(key, tag) end
  return slots
end

-- A holder is its expiry, its weight, and the two halves of its id.

-- Returns the score and the member to save.
local function hold(slots, expiry, weight, high, low)
  if weight == 0 or expiry <= now then return end
  slots.used, slots.count = slots.used + weight, slots.count + 1
  slots.ends_at = math.max(slots.ends_at, expiry)
  return score_of(expiry), struct.pack('<ddI4I4', expiry, weight, high, low)
end

-- Saves, and returns whether it was still held.
local function release(slots, expiry, weight, high, low)
  if expiry <= now or weight == 0 then return expiry > now end
  local member = struct.pack('<ddI4I4', expiry, weight, high, low)
  -- The last holder takes the key with it, so it must be known to be this one.
  if slots.count == 0 or (slots.count == 1 and member ~= slots.first) then return false end
  slots.used, slots.count = slots.used - weight, slots.count - 1
  if save(slots, '1', member, 1) then return true end
  slots.used, slots.count = slots.used + weight, slots.count + 1
  save(slots)
  return false
end

return open, hold, release, save
