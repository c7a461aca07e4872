-- With bucket.lua, the twin of algorithms/bucket.cpp.

local now, load_mul_div = ...
local mul_div = load_mul_div()

-- A rate-free bucket takes on the term's rate at once, and stays full at the same instant.
local function under(term, step)
  if term.step == 0 then return step end
  return function(full_at, fraction, refill)
    if refill == term.count then return step(full_at, fraction, refill) end
    return step(full_at + math.min(fraction, 1), 0, term.count)
  end
end

local bucket = {}

local function earlier_by(drain, rest, full_at, fraction, refill)
  if rest > fraction then
    drain, rest = drain + 1, rest - refill
  end
  full_at, fraction = full_at - drain, fraction - rest
  if full_at < now or (full_at == now and fraction == 0) then return 0, 0, 0 end
  return full_at, fraction, refill
end

function bucket.refund(term)
  return under(term, function(full_at, fraction, refill)
    if full_at < now then return 0, 0, 0 end
    local drain, rest = mul_div(term.cost, term.period, 0, refill)
    return earlier_by(drain, rest, full_at, fraction, refill)
  end)
end

function bucket.undo(term)
  local charged_at, mark, mark_fraction = unpack(term.extras)
  return function(full_at, fraction, refill)
    local drain, rest = mul_div(term.cost, term.period, 0, term.count)
    if full_at ~= mark or fraction ~= mark_fraction then
      drain = drain - math.max(now - charged_at, 0)
    end
    if refill ~= term.count or drain < 0 or drain + rest == 0 then
      return full_at, fraction, refill
    end
    return earlier_by(drain, rest, full_at, fraction, refill)
  end
end

function bucket.write_back(term)
  local left = term.extras[2] - now
  local add = under(term, function(full_at, fraction, refill)
    local drain, rest = mul_div(term.cost, term.period, 0, refill)
    -- A backlog that its writer never saw may have had the same refill, which is spent only once.
    local most = left + (full_at - now)
    if drain >= most then
      drain, rest = most, 0
    end
    full_at, fraction = full_at + drain, fraction + rest
    if fraction >= refill then
      full_at, fraction = full_at + 1, fraction - refill
    end
    if full_at - now >= term.ceiling then return now + term.ceiling, 0, refill end
    return full_at, fraction, refill
  end)
  return function(full_at, fraction, refill)
    if left <= 0 then return full_at, fraction, refill end
    if full_at + math.min(fraction, 1) <= now then return add(now, 0, term.count) end
    return add(full_at, fraction, refill)
  end
end

return bucket
