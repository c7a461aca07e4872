-- The strings of a batch, in KEYS[1] to KEYS[key_count]. Each is read once and written once.

local key_count, read, apply, write = ...
-- `unpack` fails near 8,000 values.
local KEYS_PER_COMMAND = 1000

-- By key: the string, and if it changed, its new expiry or true.
local held, expiries = read(1, math.min(KEYS_PER_COMMAND, key_count)), {}
for from = KEYS_PER_COMMAND + 1, key_count, KEYS_PER_COMMAND do
  for _, value in ipairs(read(from, math.min(from + KEYS_PER_COMMAND - 1, key_count))) do
    held[#held + 1] = value
  end
end
local as_found = table.concat(held)

local function runner(step, writes, tag, ttl_slack, count, period, grid, ceiling, cost,
                      a, b, c, d, e)
  return function(key, times, commit)
    local fitted, value, expiry = apply(held[key], tag, ttl_slack, writes and times or 1, step,
      count, period, grid, ceiling, cost, a, b, c, d, e)
    if not writes then return fitted * times end
    if value and commit then held[key], expiries[key] = value, expiry or expiries[key] or true end
    return fitted
  end
end

local function save()
  for key = 1, key_count do
    local expiry = expiries[key]
    if expiry then write(KEYS[key], held[key], expiry ~= true and expiry) end
  end
end

local function mark_of(key) return struct.unpack('<dd', held[key], 3) end

return runner, save, as_found, mark_of
