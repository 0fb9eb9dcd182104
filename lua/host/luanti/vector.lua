-- Luanti's `vector`: tables with x, y and z.

---@alias luanti.Vector { x: number, y: number, z: number }

local AXES = { "x", "y", "z" }

local vector = {}
local meta = {}

function meta.__index(self, key)
  if AXES[key] then return rawget(self, AXES[key]) end
  return vector[key]
end

function meta.__newindex(self, key, value)
  rawset(self, AXES[key] or key, value)
end

---@type fun(x: number|luanti.Vector?, y: number?, z: number?): luanti.Vector
function vector.new(x, y, z)
  if type(x) == "table" then x, y, z = x.x, x.y, x.z end
  if x == nil and y == nil and z == nil then x, y, z = 0, 0, 0 end
  if not (x and y and z) then error("vector.new needs three numbers, or a vector", 0) end
  return setmetatable({ x = x, y = y, z = z }, meta)
end
vector.copy = vector.new

---@type fun(v: luanti.Vector, change: (fun(n: number, ...: any): number), ...: any): luanti.Vector
function vector.apply(v, change, ...)
  return vector.new(change(v.x, ...), change(v.y, ...), change(v.z, ...))
end

---`b` may be one number for all three axes.
---@type fun(a: luanti.Vector, b: luanti.Vector|number, operate: fun(l: number, r: number): number): luanti.Vector
function vector.combine(a, b, operate)
  if type(b) == "number" then return vector.apply(a, operate, b) end
  return vector.new(operate(a.x, b.x), operate(a.y, b.y), operate(a.z, b.z))
end

---@type fun(n: number): number
local function round(n)
  return n < 0 and math.ceil(n - 0.5) + 0 or math.floor(n + 0.5)
end

function vector.zero() return vector.new() end
function vector.check(v) return getmetatable(v) == meta end
function vector.equals(a, b) return a.x == b.x and a.y == b.y and a.z == b.z end
function vector.add(a, b) return vector.combine(a, b, function(l, r) return l + r end) end
function vector.subtract(a, b) return vector.combine(a, b, function(l, r) return l - r end) end
function vector.multiply(a, b) return vector.combine(a, b, function(l, r) return l * r end) end
function vector.divide(a, b) return vector.combine(a, b, function(l, r) return l / r end) end
function vector.offset(v, x, y, z) return vector.new(v.x + x, v.y + y, v.z + z) end
function vector.floor(v) return vector.apply(v, math.floor) end
function vector.ceil(v) return vector.apply(v, math.ceil) end
function vector.round(v) return vector.apply(v, round) end
function vector.abs(v) return vector.apply(v, math.abs) end
function vector.sort(a, b) return vector.combine(a, b, math.min), vector.combine(a, b, math.max) end
function vector.dot(a, b) return a.x * b.x + a.y * b.y + a.z * b.z end
function vector.cross(a, b) return vector.new(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x) end
function vector.length(v) return math.sqrt(vector.dot(v, v)) end
function vector.distance(a, b) return vector.length(vector.subtract(a, b)) end
function vector.normalize(v) return vector.length(v) == 0 and vector.new() or vector.divide(v, vector.length(v)) end
function vector.direction(from, to) return vector.normalize(vector.subtract(to, from)) end
function vector.to_string(v) return ("(%g, %g, %g)"):format(v.x, v.y, v.z) end

function vector.in_area(v, min, max)
  return v.x >= min.x and v.x <= max.x and v.y >= min.y and v.y <= max.y and v.z >= min.z and v.z <= max.z
end

---@type fun(text: string, at: integer?): luanti.Vector?, integer?
function vector.from_string(text, at)
  local x, y, z, after = text:match("^%s*%(%s*([^%s,]+)%s*[,%s]%s*([^%s,]+)%s*[,%s]%s*([^%s,]+)%s*[,%s]?%s*%)()", at)
  x, y, z = tonumber(x), tonumber(y), tonumber(z)
  if x and y and z then return vector.new(x, y, z), after end
  return nil
end

meta.__eq, meta.__add, meta.__sub, meta.__div = vector.equals, vector.add, vector.subtract, vector.divide
meta.__tostring = vector.to_string
function meta.__unm(v) return vector.multiply(v, -1) end
function meta.__mul(a, b) return type(a) == "number" and vector.multiply(b, a) or vector.multiply(a, b) end

return vector
