-- Checks, in the server step of a write, that its object is still as the plan saw it.
--
-- The rules are those of the diff, with the tolerance that the host sends. tests/rules/tolerance.toml tests both.

local context = require("shared.context")
local geometry = require("shared.geometry")

local kind_of = geometry.type

---@type fun(point: any): number[]?
local function triple(point)
  if point == nil then return nil end
  if type(point) == "string" then return { geometry.parse(point, point:find("^{") and "ang" or "pos") } end
  if kind_of(point) == "Angle" then return { point.p, point.y, point.r } end
  return { point.x or point.p or point[1], point.y or point[2], point.z or point.r or point[3] }
end

---@type fun(a: number, b: number, tolerance: number, wraps: boolean?): boolean
local function same_number(a, b, tolerance, wraps)
  local gap = math.abs(a - b)
  if wraps then
    -- Lua's `%` rounds, and would take a huge angle for a whole number of turns.
    local turn = math.fmod(gap, 360)
    gap = math.min(turn, 360 - turn)
  end
  return a == b or gap <= tolerance or (a ~= a and b ~= b)
end

---@type fun(a: any, b: any, tolerance: number, wraps: boolean?): boolean
local function same_triple(a, b, tolerance, wraps)
  a, b = triple(a), triple(b)
  if not (a and b) then return a == b end
  for axis = 1, 3 do
    if not same_number(a[axis], b[axis], tolerance, wraps) then return false end
  end
  return true
end

---@type fun(angle: number[]): number[]
local function quaternion(angle)
  local p, y, r = math.rad(angle[1]) / 2, math.rad(angle[2]) / 2, math.rad(angle[3]) / 2
  local sp, cp, sy, cy, sr, cr = math.sin(p), math.cos(p), math.sin(y), math.cos(y), math.sin(r), math.cos(r)
  return {
    sr * cp * cy - cr * sp * sy, cr * sp * cy + sr * cp * sy, cr * cp * sy - sr * sp * cy, cr * cp * cy + sr * sp * sy,
  }
end

---@type fun(a: any, b: any, tolerance: number): boolean
local function same_orientation(a, b, tolerance)
  a, b = triple(a), triple(b)
  if not (a and b) then return false end
  a, b = quaternion(a), quaternion(b)
  local near, far = 0, 0
  for part = 1, 4 do near, far = near + (a[part] - b[part]) ^ 2, far + (a[part] + b[part]) ^ 2 end
  return 4 * math.deg(math.asin(math.sqrt(math.min(near, far)) / 2)) <= tolerance
end

---@type fun(a: any, b: any, tolerance: number): boolean
local function same_value(a, b, tolerance)
  local kind = kind_of(a)
  if kind ~= kind_of(b) then return false end
  if kind == "number" then return same_number(a, b, tolerance) end
  if kind == "Vector" or kind == "Angle" then return same_triple(a, b, tolerance, kind == "Angle") end
  if kind ~= "table" then return a == b end
  for key, member in next, a do
    if not same_value(member, rawget(b, key), tolerance) then return false end
  end
  for key in next, b do
    if rawget(a, key) == nil then return false end
  end
  return true
end

---@type fun(expected: mapledger.Record, found: mapledger.NewRecord, tolerance: number, angles: string?): boolean
local function same_record(expected, found, tolerance, angles)
  local old, new = expected.transform or {}, found.transform or {}
  return expected.type == found.type
    and expected.parent == context.local_id(found.parent)
    and same_triple(old.pos, new.pos, tolerance)
    and (same_triple(old.ang, new.ang, tolerance, true)
      or angles == "orientation" and same_orientation(old.ang, new.ang, tolerance))
    and same_value(expected.properties, found.properties or {}, tolerance)
end

---@param step mapledger.Step
---@param found mapledger.NewRecord? What the adapter's `read` gave.
---@param tolerance number
---@param angles string? The adapter's rule for them.
return function(step, found, tolerance, angles)
  local expected, problem = step.current, nil
  if not expected then
    problem = found and "has appeared"
  elseif not found then
    problem = "is gone"
  elseif not same_record(expected, found, tolerance, angles) then
    problem = "has changed"
  end
  if problem then error({ kind = "stale_object", message = problem .. " since the plan was made" }, 0) end
end
