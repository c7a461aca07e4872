-- The twin of algorithms/bucket.cpp.

local now, mul_div = ...
local MAX_USED = 1e13

local bucket = {}

function bucket.used(term, full_at, fraction, refill)
  if full_at < now then return 0 end
  local whole, rest = mul_div(full_at - now, refill, fraction, term.period)
  if whole >= MAX_USED then return MAX_USED end
  return rest > 0 and whole + 1 or whole
end

function bucket.take(term, used, full_at, fraction, refill)
  local amount = term.cost
  if used == 0 or refill ~= term.count then
    full_at, fraction, amount = now, 0, used + amount
  end
  local drain, rest = mul_div(amount, term.period, fraction, term.count)
  return full_at + drain, rest, term.count
end

function bucket.give(term, used, full_at, fraction, refill)
  if term.cost >= used then return 0, 0, 0 end
  local drain, rest = mul_div(term.cost, term.period, 0, refill)
  if rest > fraction then
    drain, rest = drain + 1, rest - refill
  end
  return full_at - drain, fraction - rest, refill
end

return bucket
