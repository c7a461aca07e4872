-- The twin of `take` in algorithms/sliding_window.cpp.

local now, load_mul_div = ...

local function rolled(period, stored_faded_at, current, previous)
  local faded_at = now - now % period + 2 * period
  if faded_at <= stored_faded_at then return stored_faded_at, current, previous end
  return faded_at, 0, faded_at == stored_faded_at + period and current or 0
end

local function take(faded_at, current, previous, _, period, _, ceiling, cost)
  faded_at, current, previous = rolled(period, faded_at, current, previous)
  local spare = ceiling - cost - current
  -- Only near the limit does it matter how far the previous window has faded.
  if previous > spare then
    local still_to_run = math.min(faded_at - period - now, period)
    if load_mul_div()(previous, still_to_run, period - 1, period) > spare then return nil end
  end
  return faded_at, current + cost, previous
end

return take, rolled
