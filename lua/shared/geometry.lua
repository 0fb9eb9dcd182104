-- Vector, Angle and Color as Garry's Mod has them, for where the game does not: the host and Luanti.

local geometry = {}

---Builds a class of three numbers with the arithmetic that vectors and angles share.
---@param name string
---@param keys string[] The three stored fields.
---@param aliases table<any, string> Other spellings of them.
---@param digits integer Decimals in `tostring`.
---@return function new, table methods, table metatable
local function triple(name, keys, aliases, digits)
  local a, b, c = keys[1], keys[2], keys[3]
  local methods = {}
  -- Hidden, so that one adapter cannot alter the class for another.
  local meta = { __metatable = name }

  local function new(first, second, third)
    if getmetatable(first) == name then
      first, second, third = first[a], first[b], first[c]
    elseif type(first) == "string" and second == nil then
      first, second, third = first:match("(%S+)%s+(%S+)%s+(%S+)")
    end
    return setmetatable({ [a] = tonumber(first) or 0, [b] = tonumber(second) or 0, [c] = tonumber(third) or 0 }, meta)
  end

  local function parts(value)
    if type(value) == "number" then return value, value, value end
    return value[a], value[b], value[c]
  end

  local function piecewise(operate)
    return function(left, right)
      local l1, l2, l3 = parts(left)
      local r1, r2, r3 = parts(right)
      return new(operate(l1, r1), operate(l2, r2), operate(l3, r3))
    end
  end

  function meta.__index(self, key)
    if aliases[key] then return rawget(self, aliases[key]) end
    return methods[key]
  end
  function meta.__newindex(self, key, value)
    if aliases[key] then rawset(self, aliases[key], value) end
  end
  meta.__add = piecewise(function(l, r) return l + r end)
  meta.__sub = piecewise(function(l, r) return l - r end)
  meta.__mul = piecewise(function(l, r) return l * r end)
  meta.__div = piecewise(function(l, r) return l / r end)
  function meta.__unm(self) return self * -1 end
  function meta.__eq(l, r) return l[a] == r[a] and l[b] == r[b] and l[c] == r[c] end
  function meta.__tostring(self) return (("%." .. digits .. "f "):rep(3):format(parts(self)):sub(1, -2)) end

  methods.Unpack = parts
  function methods.IsZero(self) return self == new() end
  return new, methods, meta
end

local Vector, vector, vector_meta =
  triple("Vector", { "x", "y", "z" }, { "x", "y", "z", X = "x", Y = "y", Z = "z" }, 6)
local Angle, angle, angle_meta =
  triple("Angle", { "p", "y", "r" }, { "p", "y", "r", pitch = "p", yaw = "y", roll = "r", x = "p", z = "r" }, 3)

function vector.Dot(l, r) return l.x * r.x + l.y * r.y + l.z * r.z end
function vector.Cross(l, r) return Vector(l.y * r.z - l.z * r.y, l.z * r.x - l.x * r.z, l.x * r.y - l.y * r.x) end
function vector.LengthSqr(self) return self:Dot(self) end
function vector.Length(self) return math.sqrt(self:Dot(self)) end
function vector.DistToSqr(l, r) return (l - r):LengthSqr() end
function vector.Distance(l, r) return (l - r):Length() end
function vector.GetNormalized(self) return self:IsZero() and Vector() or self / self:Length() end

---@param degrees number
---@return number # The same direction in [-180, 180).
function geometry.normalize(degrees)
  return (degrees + 180) % 360 - 180
end

function angle.Normalize(self)
  self.p, self.y, self.r = geometry.normalize(self.p), geometry.normalize(self.y), geometry.normalize(self.r)
end

local color_meta = { MetaName = "Color" }
function color_meta.__eq(l, r) return l.r == r.r and l.g == r.g and l.b == r.b and l.a == r.a end

---@param value any
---@return number
local function channel(value)
  return math.min(tonumber(value) or error("a Color needs three numbers", 0), 255)
end

---@return Color
function geometry.Color(r, g, b, a)
  return setmetatable({ r = channel(r), g = channel(g), b = channel(b), a = channel(a or 255) }, color_meta)
end

---@param value any
---@return boolean
function geometry.IsColor(value)
  return getmetatable(value) == color_meta
end

local SPELLINGS = { pos = "^%[(%S+) (%S+) (%S+)%]$", ang = "^{(%S+) (%S+) (%S+)}$" }

---The numbers in the game's text of a Vector, `[1 2 3]`, or of an Angle, `{0 90 0}`. None for any other text.
---@param text string
---@param kind "pos"|"ang"
---@return number?, number?, number?
function geometry.parse(text, kind)
  local a, b, c = text:match(SPELLINGS[kind])
  a, b, c = tonumber(a), tonumber(b), tonumber(c)
  if a and b and c then return a, b, c end
  return nil
end

---Lua's `type`, except that it names a Vector and an Angle, as the game's does.
---@param value any
---@return string
function geometry.type(value)
  local kind = type(value)
  local class = kind == "table" and getmetatable(value)
  return (class == "Vector" or class == "Angle") and class or kind
end

geometry.Vector, geometry.Angle = Vector, Angle
geometry.metatables = { Vector = vector_meta, Angle = angle_meta }

return geometry
