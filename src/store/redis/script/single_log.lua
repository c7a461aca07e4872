-- batch.lua for the commonest call: one job that takes from one log.

local plan = ARGV[1]
local now, seconds_to_live, at = modules.clock(plan)
if not now then return { err = 'LATE nothing was run' } end

local open, summarise, take, save, expiry_of_new_entry = modules.logs(now, seconds_to_live)
local writes, marker, _, count, period, step, ceiling, cost =
  struct.unpack('<Bc2dddddd', plan, at + 6)
local log = open(KEYS[#KEYS], marker)
local excess = log and log.used + cost - ceiling
local summary, is_ours = summarise(log, excess)
local fits = is_ours and excess <= 0
if fits and writes == 1 then
  take(log, cost, count, expiry_of_new_entry(period, step))
  save(log)
end
return struct.pack('<c4dBc0', 'ran:', now, fits and 1 or 0, summary)
