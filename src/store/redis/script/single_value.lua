-- batch.lua for the commonest call: one job that takes from one string. `KIND` is its module.

local plan, key = ARGV[1], #KEYS
local now, seconds_to_live, at = modules.clock(plan)
if not now then return { err = 'LATE nothing was run' } end

local read, apply, write = modules.values(seconds_to_live)
local writes, tag, ttl_slack, numbers = struct.unpack('<BHd', plan, at + 6)
local found = read(key, key)[1]
local fitted, value, expiry = apply(found, tag, ttl_slack, 1, (KIND(now, modules.mul_div)),
  struct.unpack('<dddddddddd', plan, numbers))
if value and writes == 1 then write(KEYS[key], value, expiry) end
return struct.pack('<c4dBc0', 'ran:', now, fitted, found)
