-- Keeps the algorithms whose state is one string: a tag and three numbers, the first of which is
-- when the state ends. KEYS[1] to KEYS[key_count] hold such strings.

local key_count, seconds_to_live, FORMAT = ...
local KEYS, call, pack, unpack_value = KEYS, redis.call, struct.pack, struct.unpack
local EXACT, VALUE_BYTES = 2 ^ 53, 26
local FOREIGN = ''
-- `unpack` fails near 8,000 values.
local KEYS_PER_COMMAND = 1000

-- By key: the string, which is false if absent, and its numbers once read.
local packed, firsts, seconds, thirds = {}, {}, {}, {}
local changed = {}

-- MGET reports a key of another type as absent, and SET would then destroy it.
local function mark_other_types(from, to, found)
  if found > to - from or call('EXISTS', unpack(KEYS, from, to)) == found then return end
  for key = from, to do
    if not packed[key] and call('EXISTS', KEYS[key]) == 1 then packed[key] = FOREIGN end
  end
end

for from = 1, key_count, KEYS_PER_COMMAND do
  local to, found = math.min(from + KEYS_PER_COMMAND - 1, key_count), 0
  local values = call('MGET', unpack(KEYS, from, to))
  for key = from, to do
    local value = values[key - from + 1]
    packed[key] = value
    if value then found = found + 1 end
  end
  mark_other_types(from, to, found)
end

local values = {}

function values.used(key, term)
  local a, b, c = firsts[key], seconds[key], thirds[key]
  if not a then
    local value, tag = packed[key]
    if not value then
      a, b, c = 0, 0, 0
    else
      if #value ~= VALUE_BYTES then return nil end
      tag, a, b, c = unpack_value(FORMAT, value)
      if not (tag == term.tag and a >= 0 and b >= 0 and c >= 0 and a + b + c < EXACT) then
        return nil
      end
    end
    firsts[key], seconds[key], thirds[key] = a, b, c
  end
  return term.algorithm.used(term, a, b, c)
end

function values.change(key, term, used)
  local a, b, c = 0, 0, 0
  if term.action ~= 'forget' then
    a, b, c = term.algorithm[term.action](term, used, firsts[key], seconds[key], thirds[key])
  end
  local value = pack(FORMAT, term.tag, a, b, c)
  packed[key], firsts[key], seconds[key], thirds[key], changed[key] = value, a, b, c, true
  return value
end

function values.describe(key, term)
  return packed[key] or pack(FORMAT, term.tag, 0, 0, 0)
end

function values.save()
  for key = 1, key_count do
    if changed[key] then
      if firsts[key] > 0 then
        call('SET', KEYS[key], packed[key], 'EX', seconds_to_live(firsts[key]))
      else
        call('DEL', KEYS[key])
      end
    end
  end
end

return values
