-- Returns the time of this call, what gives a key's time to live, and where the plan goes on. For a
-- call that sat in a stalled Redis it returns nothing: that has been answered, and must not count.

local plan = ...
local now, linger, latest, at = struct.unpack('<ddd', plan)
if now < 0 then
  local time = redis.call('TIME')
  now = time[1] * 1000000 + time[2]
end
if latest > 0 and now > latest then return end

return now, function(ends_at)
  local micros = ends_at - now + linger
  return string.format('%d', (micros - micros % 1000000) / 1000000 + 1)
end, at
