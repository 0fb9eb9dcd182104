-- The everyday GLua helpers, for where the game does not bring them: the host and Luanti.

local geometry = require("shared.geometry")

local kind_of = geometry.type

---@param kind string
---@return fun(value: any): boolean
local function is(kind)
  return function(value) return kind_of(value) == kind end
end

local helpers = {
  Vector = geometry.Vector, Angle = geometry.Angle, Color = geometry.Color, IsColor = geometry.IsColor, type = kind_of,
  isvector = is("Vector"), isangle = is("Angle"), istable = is("table"), isstring = is("string"),
  isnumber = is("number"), isbool = is("boolean"), isfunction = is("function"),
  math = { NormalizeAngle = geometry.normalize }, string = {}, table = {},
}

---As in the game, a number or `true` raises.
---@param object any
---@return boolean
function helpers.IsValid(object)
  if not object or not object.IsValid then return false end
  return object:IsValid()
end

---@param value any
---@return boolean
function helpers.tobool(value)
  return not (value == nil or value == false or value == 0 or value == "0" or value == "false")
end

---@param t table
---@param descending? boolean
---@return fun(): any, any
function helpers.SortedPairs(t, descending)
  local keys, index = helpers.table.GetKeys(t), 0
  table.sort(keys, descending and function(a, b) return a > b end or nil)
  return function()
    index = index + 1
    return keys[index], t[keys[index]]
  end
end

---@param n number
---@param decimals? integer
---@return number
function helpers.math.Round(n, decimals)
  local scale = 10 ^ (decimals or 0)
  return math.floor(n * scale + 0.5) / scale
end

---@type fun(n: number, low: number, high: number): number
function helpers.math.Clamp(n, low, high)
  return math.min(math.max(n, low), high)
end

---@type fun(a: number, b: number): number
function helpers.math.AngleDifference(a, b)
  return geometry.normalize(a - b)
end

---@type fun(text: string, character: string?): string
function helpers.string.Trim(text, character)
  local class = character and string.gsub(character, "%p", "%%%0"):gsub("%z", "%%z") or "%s"
  -- The game puts any text into its pattern in place of one character, and adapters get what comes of that.
  if character and string.len(character) ~= 1 then
    return string.match(text, ("^%s*(.-)%s*$"):format(class, class)) or text
  end
  local first = string.find(text, "[^" .. class .. "]")
  return first and string.match(text, "^.*[^" .. class .. "]", first) or ""
end

---@type fun(separator: string, text: string, is_pattern: boolean?): string[]
function helpers.string.Explode(separator, text, is_pattern)
  local pieces, start = {}, 1
  if type(text) == "number" or separator == "" then text = tostring(text) end
  if separator == "" then
    for character in text:gmatch(".") do pieces[#pieces + 1] = character end
    return pieces
  end
  for _ = 1, #text do
    local from, to = text:find(separator, start, not is_pattern)
    if not from then break end
    pieces[#pieces + 1], start = text:sub(start, from - 1), to + 1
  end
  pieces[#pieces + 1] = text:sub(start)
  return pieces
end

---@type fun(text: string, separator: string): string[]
function helpers.string.Split(text, separator)
  return helpers.string.Explode(separator, text)
end

---@type fun(text: string, start: string): boolean
function helpers.string.StartsWith(text, start)
  return string.sub(text, 1, string.len(start)) == start
end
helpers.string.StartWith = helpers.string.StartsWith

---@type fun(text: string, ending: string): boolean
function helpers.string.EndsWith(text, ending)
  return ending == "" or string.sub(text, -string.len(ending)) == ending
end

---A deep copy. Like the game's, it shares Vectors and Angles and keeps metatables.
---@param t table?
---@param copies? table<table, table>
---@return table?
function helpers.table.Copy(t, copies)
  if t == nil then return nil end
  local copy, meta = {}, getmetatable(t)
  copies = copies or {}
  copies[t] = copy
  for key, value in pairs(t) do
    if kind_of(value) == "table" then value = copies[value] or helpers.table.Copy(value, copies) end
    copy[key] = value
  end
  return setmetatable(copy, type(meta) == "table" and meta or nil)
end

---@type fun(t: table): any[]
function helpers.table.GetKeys(t)
  local keys = {}
  for key in pairs(t) do keys[#keys + 1] = key end
  return keys
end

---@type fun(t: table): integer
function helpers.table.Count(t)
  return #helpers.table.GetKeys(t)
end

---@type fun(t: table): boolean
function helpers.table.IsEmpty(t)
  return next(t) == nil
end

---@type fun(t: table, wanted: any): any
function helpers.table.KeyFromValue(t, wanted)
  for key, value in pairs(t) do
    if value == wanted then return key end
  end
  return nil
end

---@type fun(t: table, wanted: any): boolean
function helpers.table.HasValue(t, wanted)
  return helpers.table.KeyFromValue(t, wanted) ~= nil
end

---@type fun(t: table, save_keys: boolean?): any[]
function helpers.table.ClearKeys(t, save_keys)
  local values = {}
  for key, value in pairs(t) do
    if save_keys then value.__key = key end
    values[#values + 1] = value
  end
  return values
end

---@type fun(t: table)
function helpers.table.Empty(t)
  for key in pairs(t) do t[key] = nil end
end

---@type fun(into: table, from: table, replace_tables: boolean?): table
function helpers.table.Merge(into, from, replace_tables)
  for key, value in pairs(from) do
    if not replace_tables and kind_of(value) == "table" and kind_of(into[key]) == "table" then
      helpers.table.Merge(into[key], value)
    else
      into[key] = value
    end
  end
  return into
end

return helpers
