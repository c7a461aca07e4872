-- The twin of algorithms/sliding_window.cpp.

local now, mul_div = ...

local function rolled(period, stored_faded_at, current, previous)
  local faded_at = now - now % period + 2 * period
  if faded_at <= stored_faded_at then return stored_faded_at, current, previous end
  return faded_at, 0, faded_at == stored_faded_at + period and current or 0
end

local window = {}

function window.take(term)
  local period, cost, ceiling = term.period, term.cost, term.ceiling
  return function(faded_at, current, previous)
    faded_at, current, previous = rolled(period, faded_at, current, previous)
    local spare = ceiling - cost - current
    -- Only near the limit does it matter how far the previous window has faded.
    if previous > spare then
      local still_to_run = math.min(faded_at - period - now, period)
      if mul_div(previous, still_to_run, period - 1, period) > spare then return nil end
    end
    return faded_at, current + cost, previous
  end
end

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
