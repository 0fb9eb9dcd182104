-- core.parse_json and core.write_json, with the engine's quirks.

local decode = require("shared.json_decode")
local json = require("shared.json")
local sandbox = require("host.sandbox")

local MAX_DEPTH, MAX_INDEX = 200, 2 ^ 24

local library = {}

---@type fun(value: any, null: any): any
local function with_nulls_as(value, null)
  if value == json.null then return null end
  if type(value) ~= "table" then return value end
  local t = {}
  for key, member in next, value do t[key] = with_nulls_as(member, null) end
  return t
end

---Nil for text that is no JSON, with the reason if that is asked for.
---@type fun(text: string, null: any, returns_error: boolean?): any, string?
function library.parse_json(text, null, returns_error)
  if type(text) ~= "string" then error("core.parse_json needs a string, not " .. type(text), 0) end
  local is_json, value = pcall(decode, text, json.null, true)
  if is_json then return with_nulls_as(value, null) end
  sandbox.check_limits(value)
  return nil, returns_error and value or nil
end

---An empty table is null, and so is a gap in a list.
---@type fun(value: any, depth: integer): any
local function to_plain(value, depth)
  if value == nil or value ~= value or type(value) == "table" and next(value) == nil then return json.null end
  if type(value) ~= "table" then return value end
  if depth > MAX_DEPTH then error("the table contains itself, or is nested too deep", 0) end
  local t = {}
  for key, member in next, value do t[key] = to_plain(member, depth + 1) end
  local last = table.maxn(t)
  if last > MAX_INDEX then error("a list is too long for JSON", 0) end
  for index = 1, last do
    if t[index] == nil then t[index] = json.null end
  end
  return t
end

---Nil and the reason for what JSON cannot hold, such as a table with both kinds of key.
---@type fun(value: any, is_styled: boolean?): string?, string?
function library.write_json(value, is_styled)
  local style = { has_points = true, indent = is_styled and "\t" or nil }
  local is_json, text = pcall(function() return json.format(to_plain(value, 1), style) end)
  if is_json then return text end
  sandbox.check_limits(text)
  return nil, text
end

return library
