-- The twin of `take` in algorithms/fixed_window.hpp.

local now = ...

-- Lua has no calendar, so the sender lists the boundaries around its own time. Beyond them there is
-- no answer, and it reports that the clocks disagree.
return function(ends_at, used, _, _, period, step, ceiling, cost, first, second, third, fourth)
  if now >= ends_at then
    used = 0
    if step >= 0 then
      ends_at = now + period - (step > 0 and now % step or 0)
    elseif first <= now and now < fourth then
      ends_at = now < second and second or now < third and third or fourth
    else
      return nil
    end
  end
  if used + cost <= ceiling then return ends_at, used + cost, 0 end
end
