-- With lockout.lua, the twin of algorithms/lockout.cpp.

local now = ...
local LONGEST = 2 * 366 * 86400 * 1000000

local lockout = {}

function lockout.refund()
  return function(forgotten_at, remembered_for, step) return forgotten_at, remembered_for, step end
end

lockout.undo = lockout.refund

function lockout.write_back(term)
  local mark = term.extras[2]
  return function(forgotten_at, remembered_for, step)
    if mark <= now then return forgotten_at, remembered_for, step end
    if mark <= forgotten_at then return forgotten_at, remembered_for, math.max(step, term.cost) end
    step = now < forgotten_at and step - step % 2 or 0
    return math.min(mark, now + LONGEST), term.period, math.max(step, term.cost)
  end
end

return lockout
