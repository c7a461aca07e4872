-- Keeps the algorithms whose state is one string: a tag, three numbers of which the first is when
-- the state ends, and the TTL slack.
--
-- The slack is how much longer than its state the key is known to last, in hundredths of a second.
-- Setting an expiry costs Redis as much as the write itself, so it waits until that is used up.

local seconds_to_live = ...

-- Each key's string. One that is absent gets the tag 0xFE, and one that is not ours the tag 0.
local function read(from, to)
  local found, absent = redis.call('MGET', unpack(KEYS, from, to)), nil
  for i = 1, #found do
    if not found[i] then
      absent = absent or {}
      absent[#absent + 1] = KEYS[from + i - 1]
    elseif #found[i] ~= 28 then
      found[i] = string.rep('\0', 28)
    end
  end
  if not absent then return found end
  -- MGET reports a key of another type as absent, and SET would then destroy it.
  local are_all_absent = redis.call('EXISTS', unpack(absent)) == 0
  local unused = '\254' .. string.rep('\0', 27)
  for i = 1, #found do
    if not found[i] then
      local is_absent = are_all_absent or redis.call('EXISTS', KEYS[from + i - 1]) == 0
      found[i] = is_absent and unused or string.rep('\0', 28)
    end
  end
  return found
end

-- A step takes the three numbers and `...`, and gives the next three, or nothing if the cost does
-- not fit. This takes it up to `times` times. It returns how often that was, the new string, and
-- the key's new expiry if it needs one, which is 0 to delete it.
local function apply(value, tag, most_slack, times, step, ...)
  local found_tag, ended, b, c, slack = struct.unpack('<HdddH', value)
  local sum = ended + b + c
  if not (ended >= 0 and b >= 0 and c >= 0
    and (found_tag == tag and sum < 2 ^ 53 or found_tag == 0xFE and sum == 0)) then
    return 0
  end
  local ends, fitted = ended, 0
  while fitted < times do
    local next_ends, next_b, next_c = step(ends, b, c, ...)
    if not next_ends then break end
    ends, b, c, fitted = next_ends, next_b, next_c, fitted + 1
  end
  if fitted == 0 then return 0 end

  local expiry
  if ends > ended then slack = slack - (ends - ended) / 10000 end
  if ends == 0 then
    if found_tag == 0xFE then return fitted end
    slack, expiry = 0, 0
  elseif slack < 0 then
    slack, expiry = (most_slack - most_slack % 10000) / 10000, ends + most_slack
  end
  return fitted, struct.pack('<HdddH', tag, ends, b, c, slack), expiry
end

local function write(key, value, expiry)
  if not expiry then
    -- In place, which is the cheapest write that Redis has.
    redis.call('SETRANGE', key, '0', value)
  elseif expiry == 0 then
    redis.call('DEL', key)
  else
    redis.call('SET', key, value, 'EX', seconds_to_live(expiry))
  end
end

return read, apply, write
