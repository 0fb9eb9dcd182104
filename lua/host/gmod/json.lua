-- util.JSONToTable and util.TableToJSON, with the game's quirks, so that what passes here passes there.

local decode = require("shared.json_decode")
local geometry = require("shared.geometry")
local json = require("shared.json")
local sandbox = require("host.sandbox")

local MAX_KEYS, MAX_DEPTH = 15000, 200
local WORDS = { ["true"] = true, ["false"] = false }

local library = {}

---@type fun(text: string): any
local function from_text(text)
  local x, y, z = geometry.parse(text, "pos")
  if x then return geometry.Vector(x, y, z) end
  x, y, z = geometry.parse(text, "ang")
  return x and geometry.Angle(x, y, z) or text
end

---@type fun(key: any): any
local function from_key(key)
  if WORDS[key] ~= nil then return WORDS[key] end
  local number = tonumber(key)
  return number == number and number or key
end

---@type fun(decoded: table, keeps_keys: boolean?, tally: { keys: integer }): table
local function converted(decoded, keeps_keys, tally)
  local t = {}
  for key, value in next, decoded do
    tally.keys = tally.keys + 1
    if not keeps_keys then key = from_key(key) end
    if type(value) == "string" then
      t[key] = from_text(value)
    elseif type(value) ~= "table" then
      t[key] = value
    elseif value ~= json.null then
      t[key] = converted(value, keeps_keys, tally)
    end
  end
  return t
end

---Nil for text that is no JSON object or array.
---@type fun(text: string, ignore_limits: boolean?, ignore_conversions: boolean?): table?
function library.JSONToTable(text, ignore_limits, ignore_conversions)
  if type(text) ~= "string" then error("util.JSONToTable needs a string, not " .. type(text), 0) end
  local is_json, decoded = pcall(decode, text, json.null, true)
  if not is_json then sandbox.check_limits(decoded) end
  if not is_json or type(decoded) ~= "table" or decoded == json.null then return nil end
  local tally = { keys = 0 }
  local t = converted(decoded, ignore_conversions, tally)
  if tally.keys > MAX_KEYS and not ignore_limits then
    error(("util.JSONToTable: the game drops what is past %d keys, and this has %d; pass true as the second argument")
      :format(MAX_KEYS, tally.keys), 0)
  end
  return t
end

---Four decimals at most.
---@type fun(number: number): string
local function component(number)
  return (("%.4f"):format(number):gsub("%.?0+$", ""))
end

---@type fun(format: string, a: number, b: number, c: number): string
local function triple_text(format, a, b, c)
  return format:format(component(a), component(b), component(c))
end

---As plain JSON holds it. Nil for what the game leaves out.
---@type fun(value: any, depth: integer): any
local function to_plain(value, depth)
  local kind = geometry.type(value)
  if kind == "Vector" then return triple_text("[%s %s %s]", value:Unpack()) end
  if kind == "Angle" then return triple_text("{%s %s %s}", value:Unpack()) end
  if kind == "number" then return math.abs(value) < math.huge and value or nil end
  if kind == "string" or kind == "boolean" then return value end
  if kind ~= "table" or value == json.null then return nil end
  if depth > MAX_DEPTH then error("util.TableToJSON: the table contains itself, or is nested too deep", 0) end

  local list, object, size = {}, {}, 0
  for key, member in next, value do
    member = to_plain(member, depth + 1)
    if member ~= nil then list[key], object[tostring(key)], size = member, member, size + 1 end
  end
  for index = 1, size do
    if list[index] == nil then return object end
  end
  return list
end

---@type fun(t: table, pretty: boolean?): string
function library.TableToJSON(t, pretty)
  if geometry.type(t) ~= "table" then error("util.TableToJSON needs a table, not " .. geometry.type(t), 0) end
  return json.format(to_plain(t, 1), { indent = pretty and "\t" or nil })
end

return library
