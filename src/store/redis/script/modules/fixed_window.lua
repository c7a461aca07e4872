-- The twin of algorithms/fixed_window.hpp.

local now = ...

-- Lua has no calendar, so the term lists the boundaries around the sender's time. Beyond them
-- there is no answer, and the sender reports that the clocks disagree.
local function end_of_new_window(term)
  if term.step == 0 then return now + term.period end
  if term.step > 0 then return now - now % term.step + term.period end
  local boundaries = term.extras
  for i = 2, #boundaries do
    if boundaries[i - 1] <= now and now < boundaries[i] then return boundaries[i] end
  end
end

local window = {}

function window.take(term)
  local cost, ceiling, new_end = term.cost, term.ceiling, end_of_new_window(term)
  return function(ends_at, count)
    if now >= ends_at then
      ends_at, count = new_end, 0
    end
    if count + cost <= ceiling then return ends_at, count + cost, 0 end
  end
end

function window.refund(term)
  return function(ends_at, count)
    if now >= ends_at or term.cost >= count then return 0, 0, 0 end
    return ends_at, count - term.cost, 0
  end
end

function window.undo(term)
  local refund, mark = window.refund(term), term.extras[2]
  return function(ends_at, count)
    if ends_at == mark then return refund(ends_at, count) end
    return ends_at, count, 0
  end
end

function window.write_back(term)
  local mark = term.extras[2]
  return function(ends_at, count)
    if mark <= now then return ends_at, count, 0 end
    if now >= ends_at then
      ends_at, count = math.min(mark, now + 2 * term.period), 0
    end
    return ends_at, math.min(count + term.cost, term.ceiling), 0
  end
end

return window
