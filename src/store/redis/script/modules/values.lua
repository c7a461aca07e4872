-- Keeps the algorithms whose state is one string: a tag, three numbers of which the first is when
-- the state ends, and the TTL slack. KEYS[1] to KEYS[key_count] hold such strings.
--
-- The slack is how much longer than its state the key is known to last. Setting an expiry costs
-- Redis as much as the write itself, so it is done only when the slack is used up.
--
-- An algorithm's action, such as `take`, turns a term into a step: a function from the three
-- numbers to the next three, or to nothing if the cost does not fit.

local key_count, seconds_to_live = ...
local KEYS, call, pack, unpack_value = KEYS, redis.call, struct.pack, struct.unpack
local FORMAT, VALUE_BYTES, EXACT = '<HdddH', 28, 2 ^ 53
local SLACK_UNIT = 10000
local ABSENT, FOREIGN = pack(FORMAT, 0xFE, 0, 0, 0, 0), pack(FORMAT, 0, 0, 0, 0, 0)
-- `unpack` fails near 8,000 values.
local KEYS_PER_COMMAND = 1000

local function read(from, to)
  local found, absent = call('MGET', unpack(KEYS, from, to)), {}
  for i = 1, #found do
    if not found[i] then
      found[i], absent[#absent + 1] = ABSENT, KEYS[from + i - 1]
    elseif #found[i] ~= VALUE_BYTES then
      found[i] = FOREIGN
    end
  end
  -- MGET reports a key of another type as absent, and SET would then destroy it.
  if absent[1] and call('EXISTS', unpack(absent)) > 0 then
    for i = 1, #found do
      if found[i] == ABSENT and call('EXISTS', KEYS[from + i - 1]) == 1 then found[i] = FOREIGN end
    end
  end
  return found
end

-- By key: the string, and if it changed, its new expiry: 0 to delete it, or true to keep the old.
local packed, expiries = read(1, math.min(KEYS_PER_COMMAND, key_count)), {}
for from = KEYS_PER_COMMAND + 1, key_count, KEYS_PER_COMMAND do
  for _, value in ipairs(read(from, math.min(from + KEYS_PER_COMMAND - 1, key_count))) do
    packed[#packed + 1] = value
  end
end

local values = { as_found = table.concat(packed) }

local function reset() return 0, 0, 0 end

function values.runner(term, algorithm)
  local step = term.action == 'reset' and reset or algorithm[term.action](term)
  local tag, writes, new_slack = term.tag, term.writes, math.floor(term.ttl_slack / SLACK_UNIT)
  return function(key, times, commit)
    local found_tag, ended, b, c, ttl_slack = unpack_value(FORMAT, packed[key])
    if not (found_tag == tag and ended >= 0 and b >= 0 and c >= 0 and ended + b + c < EXACT)
      and packed[key] ~= ABSENT then
      return 0
    end
    local ends
    ends, b, c = step(ended, b, c)
    if not ends then return 0 end
    if not (commit and writes) then return times end
    local fitted = 1
    while fitted < times do
      local next_ends, next_b, next_c = step(ends, b, c)
      if not next_ends then break end
      ends, b, c, fitted = next_ends, next_b, next_c, fitted + 1
    end

    if ends > ended then ttl_slack = ttl_slack - (ends - ended) / SLACK_UNIT end
    if ends == 0 then
      ttl_slack, expiries[key] = 0, 0
    elseif ttl_slack < 0 then
      ttl_slack, expiries[key] = new_slack, ends + term.ttl_slack
    elseif not expiries[key] then
      expiries[key] = true
    end
    packed[key] = pack(FORMAT, tag, ends, b, c, ttl_slack)
    return fitted
  end
end

function values.save()
  for key = 1, key_count do
    local expiry = expiries[key]
    if expiry == true then
      -- In place, which is the cheapest write that Redis has.
      call('SETRANGE', KEYS[key], '0', packed[key])
    elseif expiry == 0 then
      call('DEL', KEYS[key])
    elseif expiry then
      call('SET', KEYS[key], packed[key], 'EX', seconds_to_live(expiry))
    end
  end
end

return values
