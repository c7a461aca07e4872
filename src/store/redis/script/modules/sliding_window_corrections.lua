-- With sliding_window.lua, the twin of algorithms/sliding_window.cpp.

local _, _, rolled = ...

local window = {}

function window.refund(term)
  return function(faded_at, current, previous)
    faded_at, current, previous = rolled(term.period, faded_at, current, previous)
    if term.cost >= current + previous then return 0, 0, 0 end
    local from_current = math.min(term.cost, current)
    return faded_at, current - from_current, previous - (term.cost - from_current)
  end
end

function window.undo(term)
  local mark = term.extras[2]
  return function(faded_at, current, previous)
    if faded_at == mark then current = math.max(current - term.cost, 0) end
    if faded_at == mark + term.period then previous = math.max(previous - term.cost, 0) end
    return current + previous > 0 and faded_at or 0, current, previous
  end
end

function window.write_back(term)
  local mark = term.extras[2]
  return function(...)
    local faded_at, current, previous = rolled(term.period, ...)
    if mark < faded_at - term.period then return ... end
    if mark < faded_at then
      return faded_at, current, math.min(previous + term.cost, term.ceiling)
    end
    return faded_at, math.min(current + term.cost, term.ceiling), previous
  end
end

return window
