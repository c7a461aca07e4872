-- The twin of `take` in algorithms/lockout.cpp.

local now = ...

return function(forgotten_at, remembered_for, step, millis, period, _, ceiling, cost)
  local is_locked, is_remembered = now < forgotten_at - remembered_for, now < forgotten_at
  if cost > 1 then
    if is_locked or (is_remembered and cost <= step) then return nil end
    return now + millis * 1000 + period, period, cost
  end
  if is_locked and ceiling == 1 then return nil end
  if is_remembered and not is_locked and step % 2 == 0 then step = step + 1 end
  return forgotten_at, remembered_for, step
end
