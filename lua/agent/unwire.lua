-- Decodes what the Rust side sends (docs/protocol.md). It is the reverse of `shared/wire.lua`.

local byte, sub, ldexp, floor = string.byte, string.sub, math.ldexp, math.floor

-- A record's 64 levels, and those of the request around it.
local MAX_DEPTH = 72

---@class mapledger.WireReader
---@field bytes string
---@field at integer
---@field classes { Vector: function, Angle: function }
---@field pause fun()

local function garbled()
  error("the request makes no sense", 0)
end

---@type fun(reader: mapledger.WireReader, length: integer): integer
local function advance(reader, length)
  local at = reader.at
  reader.at = at + length
  if reader.at > #reader.bytes + 1 then garbled() end
  return at
end

---@type fun(reader: mapledger.WireReader): integer
local function uint32(reader)
  local at = advance(reader, 4)
  local a, b, c, d = byte(reader.bytes, at, at + 3)
  return a + b * 0x100 + c * 0x10000 + d * 0x1000000
end

---@type fun(reader: mapledger.WireReader): integer
local function count(reader)
  local first = byte(reader.bytes, advance(reader, 1))
  if first < 0xE0 then return first end
  if first == 0xFF then return uint32(reader) end
  return 0xE0 + (first - 0xE0) * 256 + byte(reader.bytes, advance(reader, 1))
end

---@type fun(reader: mapledger.WireReader): number
local function double(reader)
  local low, high = uint32(reader), uint32(reader)
  local exponent, mantissa = floor(high / 2 ^ 20) % 0x800, high % 2 ^ 20 * 2 ^ 32 + low
  local size
  if exponent == 0x7FF then
    size = mantissa == 0 and math.huge or 0 / 0
  else
    size = exponent == 0 and ldexp(mantissa, -1074) or ldexp(mantissa + 2 ^ 52, exponent - 1075)
  end
  return high >= 2 ^ 31 and -size or size
end

---@type fun(reader: mapledger.WireReader, depth: integer): any
local function value(reader, depth)
  local tag = count(reader)
  if tag >= 0x20 then return sub(reader.bytes, advance(reader, tag - 0x20), reader.at - 1) end
  if tag == 7 then return double(reader) end
  if tag == 1 or tag == 2 then return tag == 2 end
  if depth > MAX_DEPTH then garbled() end
  if tag == 14 then
    local class, t = count(reader), value(reader, depth + 1)
    return class == 0 and reader.classes.Vector(t.x, t.y, t.z) or reader.classes.Angle(t.p, t.y, t.r)
  end
  if tag ~= 9 and tag ~= 12 then garbled() end
  local t, size = {}, count(reader)
  for index = 1, tag == 12 and size - 1 or size do
    local key = tag == 12 and index or value(reader, depth + 1)
    t[key] = value(reader, depth + 1)
    if depth == 1 then reader.pause() end
  end
  return t
end

---@param bytes string
---@param at integer
---@param classes { Vector: function, Angle: function }
---@param pause fun() Called between the members of a long list.
---@return any value
---@return integer next_at
return function(bytes, at, classes, pause)
  local reader = { bytes = bytes, at = at, classes = classes, pause = pause }
  return value(reader, 0), reader.at
end
