-- What reservations.lua needs of a rate, whose key is at some position in `groups`.
local groups, kinds, read_term, runner_of, value_mark, log_mark, unreport_log, load_mul_div = ...
local TAKE, UNDO = 1, 4
local rates = {}

-- With its time, the receipt of the charge that has just been made.
function rates.mark_of(at)
  if kinds[read_term(groups[at - 1])] == 'logs' then return log_mark(groups[at]), 0 end
  return value_mark(groups[at])
end

-- Adds an excess as the rate's term says, or undoes one below 0. Returns whether it fitted.
function rates.correct(at, excess, record)
  local kind, action, _, tag, ttl_slack, count, period, step, ceiling, _, a, b, c, d, e =
    read_term(groups[at - 1])
  if excess < 0 then
    action, a, b, c = UNDO, record.charged_at, record.mark, record.fraction
  elseif action == TAKE and kinds[kind] == 'bucket' then
    a, b = load_mul_div()(excess, period, 0, count)
  end
  local fitted = runner_of(kind, action, 1, tag, ttl_slack, count, period, step, ceiling,
    math.abs(excess), a, b, c, d, e)(groups[at], 1, true, false)
  -- The sender works out what becomes of a string, but cannot for a log.
  if kinds[kind] == 'logs' then
    unreport_log()
    runner_of(read_term(groups[at - 1]))(groups[at], 1, false, true)
  end
  return fitted == 1
end

return rates
