-- The twin of `take` in algorithms/bucket.cpp. The sender has worked out how long the cost, and the
-- ceiling, take to drain.

local now, load_mul_div = ...

return function(full_at, fraction, refill, count, period, is_rate_free, ceiling, _,
                drain, drain_fraction, longest, longest_fraction, max_delay)
  local backlog = full_at - now
  if refill ~= count and is_rate_free == 1 then
    backlog, fraction, refill = backlog + math.min(fraction, 1), 0, count
  end
  if backlog < 0 then
    backlog, fraction = 0, 0
  elseif refill ~= count then
    local mul_div = load_mul_div()
    local carried = mul_div(backlog, refill, fraction + period - 1, period)
    if carried > ceiling then return nil end
    backlog, fraction = mul_div(carried, period, 0, count)
  end
  if backlog > max_delay or (backlog == max_delay and fraction > 0) then return nil end
  backlog, fraction = backlog + drain, fraction + drain_fraction
  if fraction >= count then
    backlog, fraction = backlog + 1, fraction - count
  end
  if backlog < longest or (backlog == longest and fraction <= longest_fraction) then
    return now + backlog, fraction, count
  end
end
