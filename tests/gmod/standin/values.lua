-- Vector and Angle, which are userdata of three float32s, and Color.

local G = require("globals")
local ffi = require("ffi")

local function class(name, slots)
  local prototype, floats = newproxy(true), setmetatable({}, { __mode = "k" })
  local meta = getmetatable(prototype)
  meta.MetaName = name
  function meta.__index(self, key) return slots[key] and floats[self][slots[key]] end
  function meta.__newindex(self, key, number) floats[self][slots[key]] = number end
  G[name] = function(a, b, c)
    local self = newproxy(prototype)
    floats[self] = ffi.new("float[3]", a or 0, b or 0, c or 0)
    return self
  end
  G["is" .. name:lower()] = function(value) return G.type(value) == name end
end

class("Vector", { 0, 1, 2, x = 0, y = 1, z = 2 })
class("Angle", { 0, 1, 2, p = 0, y = 1, r = 2 })

local COLOR = {}
function G.Color(r, g, b, a)
  local min = math.min
  return setmetatable({ r = min(r, 255), g = min(g, 255), b = min(b, 255), a = min(a or 255, 255) }, COLOR)
end
