-- Lua's numbers are doubles: exact below 2^53, which a time multiplied by a count exceeds.

local EXACT = 2 ^ 53
local BASE = 128

-- The quotient and remainder of (a * b + addend) / divisor, for whole numbers below 2^53 and a
-- divisor below 2^45. Exact whenever the quotient is below 2^53.
return function(a, b, addend, divisor)
  local dividend, quotient = a * b + addend, 0
  if dividend >= EXACT then
    -- Long multiplication by the digits of b, reduced at each step to stay below 2^53.
    local a_rest, rest, place = a % divisor, 0, BASE ^ 7
    while place >= 1 do
      local partial = rest * BASE + a_rest * (math.floor(b / place) % BASE)
      rest = partial % divisor
      quotient = quotient * BASE + (partial - rest) / divisor
      place = place / BASE
    end
    quotient = quotient + (a - a_rest) / divisor * b
    dividend = rest + addend
  end
  local remainder = dividend % divisor
  return quotient + (dividend - remainder) / divisor, remainder
end
