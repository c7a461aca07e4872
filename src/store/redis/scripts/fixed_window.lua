-- The twin of algorithms/fixed_window.hpp.

local now = ...

local function end_of_new_window(term)
  if term.calendar_end then return term.calendar_end end
  if term.step > 0 then return now - now % term.step + term.period end
  return now + term.period
end

local window = {}

function window.used(_, ends_at, count)
  return now < ends_at and count or 0
end

function window.take(term, used, ends_at)
  return now < ends_at and ends_at or end_of_new_window(term), used + term.cost, 0
end

function window.give(term, used, ends_at)
  if term.cost >= used then return 0, 0, 0 end
  return ends_at, used - term.cost, 0
end

return window
