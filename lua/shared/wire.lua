-- Encodes values for the Rust side, byte for byte (docs/protocol.md). The format is a subset of
-- LuaJIT's own serialisation: the host gets it from `string.buffer`, and comes here to explain a failure.

local char, floor, frexp = string.char, math.floor, math.frexp
local type, next, getmetatable = type, next, getmetatable

local MAX_DEPTH = 64
local MAX_SHORT_LENGTH, MAX_KNOWN = 48, 4096

local wire = {}

---@type fun(n: integer): string
local function uint32(n)
  return char(n % 256, floor(n / 256) % 256, floor(n / 65536) % 256, floor(n / 16777216))
end

---@type fun(n: integer): string
local function count(n)
  if n < 0xE0 then return char(n) end
  if n < 0x1FE0 then return char(0xE0 + floor((n - 0xE0) / 256), (n - 0xE0) % 256) end
  return "\255" .. uint32(n)
end

---@type fun(n: number): string
local function number(n)
  if n == 0 and 1 / n > 0 then return "\6\0\0\0\0" end
  if n ~= n then return "\7\0\0\0\0\0\0\248\127" end
  local negative = n < 0 or 1 / n < 0
  if n % 1 == 0 and n < 2 ^ 31 and n >= -2 ^ 31 and n ~= 0 then return "\6" .. uint32(n % 2 ^ 32) end
  local exponent, mantissa = 0, 0
  n = math.abs(n)
  if n == math.huge then
    exponent = 0x7FF
  elseif n >= 2 ^ -1022 then
    mantissa, exponent = frexp(n)
    exponent, mantissa = exponent + 1022, (mantissa * 2 - 1) * 2 ^ 52
  else
    mantissa = n * 2 ^ 1022 * 2 ^ 52
  end
  local high = (negative and 2 ^ 31 or 0) + exponent * 2 ^ 20 + floor(mantissa / 2 ^ 32)
  return "\7" .. uint32(mantissa % 2 ^ 32) .. uint32(high)
end

---Raises a failure that names the key path.
---@type fun(path: any[], depth: integer, problem: string)
local function refuse(path, depth, problem)
  local spelt = {}
  for index = 1, depth do
    local key = path[index]
    spelt[index] = type(key) == "string" and (index > 1 and "." or "") .. key or "[" .. tostring(key) .. "]"
  end
  error({ kind = "invalid_record", path = table.concat(spelt), message = problem }, 0)
end

---Garry's Mod's own `type` names its vectors; elsewhere they are tables with a named metatable.
---@type fun(value: any): string
local function kind_of(value)
  local kind = type(value)
  local class = kind == "table" and getmetatable(value)
  return (class == "Vector" or class == "Angle" or class == "json.null") and class or kind
end

-- Most keys and many values repeat from one record to the next, so their bytes are kept.
local known, known_count = {}, 0 ---@type table<any, string>, integer

---@type fun(value: string|number, bytes: string): string
local function remember(value, bytes)
  if known_count == MAX_KNOWN then known, known_count = {}, 0 end
  known[value], known_count = bytes, known_count + 1
  return bytes
end

---The bytes of anything but a plain table. Nil for what cannot be stored.
---@type fun(value: any, kind: string): string?
local function leaf(value, kind)
  if kind == "string" then
    local bytes = count(#value + 0x20) .. value
    return #value <= MAX_SHORT_LENGTH and remember(value, bytes) or bytes
  elseif kind == "number" then
    -- As a key, 0 would stand for -0 too.
    return value >= 1 and value <= 256 and value % 1 == 0 and remember(value, number(value)) or number(value)
  elseif kind == "boolean" then
    return value and "\2" or "\1"
  elseif kind == "Vector" then
    return "\14\0\9\3!x" .. number(value.x) .. "!y" .. number(value.y) .. "!z" .. number(value.z)
  elseif kind == "Angle" then
    return "\14\1\9\3!p" .. number(value.p) .. "!y" .. number(value.y) .. "!r" .. number(value.r)
  end
  return kind == "json.null" and "\14\2\8" or nil
end

---@param value any
---@param out string[]
---@param last integer The length of `out`.
---@param path any[] The keys that lead to `value`.
---@param open table<table, boolean> The tables that contain it.
---@param depth integer
---@return integer last
local function put(value, out, last, path, open, depth)
  local kind, header, size = kind_of(value), last + 1, 0
  if kind ~= "table" then
    out[header] = leaf(value, kind) or refuse(path, depth, "is of type " .. kind .. ", which cannot be stored")
    return header
  end
  if open[value] then refuse(path, depth, "contains itself") end
  if depth > MAX_DEPTH then refuse(path, 2, "is nested more than " .. MAX_DEPTH .. " deep") end
  out[header], open[value], last = "", true, header
  for key, member in next, value do
    local key_bytes, bytes = known[key], known[member]
    if not key_bytes then
      local key_kind = type(key)
      if key_kind ~= "string" and key_kind ~= "number" then refuse(path, depth, "has a key of type " .. key_kind) end
      key_bytes = leaf(key, key_kind) --[[@as string]]
    end
    out[last + 1], size = key_bytes, size + 1
    if bytes then
      out[last + 2], last = bytes, last + 2
    else
      path[depth + 1] = key
      last = put(member, out, last + 1, path, open, depth + 1)
    end
  end
  out[header], open[value] = size == 0 and "\8" or "\9" .. count(size), nil
  return last
end

---@param value any
---@return string
function wire.encode(value)
  local out = {}
  put(value, out, 0, {}, {}, 0)
  return table.concat(out)
end

return wire
