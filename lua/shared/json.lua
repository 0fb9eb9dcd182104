-- `ctx.json`: plain JSON for other addons' data. It raises rather than lose anything.

local decode = require("shared.json_decode")

local MAX_DEPTH = 200
local ESCAPES = { ['"'] = '\\"', ["\\"] = "\\\\", ["\n"] = "\\n", ["\r"] = "\\r", ["\t"] = "\\t" }
for code = 0, 31 do
  ESCAPES[string.char(code)] = ESCAPES[string.char(code)] or ("\\u%04x"):format(code)
end

local json = {}

json.null_metatable = {
  __metatable = "json.null",
  __tostring = function() return "null" end,
  __newindex = function() error("json.null cannot hold anything", 2) end,
}
json.null = setmetatable({}, json.null_metatable)

---@type fun(path: any[], problem: string)
local function fail(path, problem)
  error(("json.encode: %s %s"):format(#path > 0 and table.concat(path, ".") or "the value", problem), 0)
end

---@type fun(text: string): string
local function quote(text)
  return '"' .. text:gsub('[%z\1-\31"\\]', ESCAPES) .. '"'
end

---The shortest text that reads back as the same number.
---@type fun(number: number, path: any[]): string
local function number_text(number, path)
  if number ~= number or math.abs(number) == math.huge then fail(path, "is not a finite number") end
  if number == 0 then return 1 / number < 0 and "-0.0" or "0" end
  if number % 1 == 0 and math.abs(number) < 1e21 then
    -- Without the ".0", decoding would take a large one for an id that has lost digits.
    return ("%.0f"):format(number) .. (math.abs(number) > 2 ^ 53 and ".0" or "")
  end
  for digits = 15, 16 do
    local text = ("%." .. digits .. "g"):format(number)
    if tonumber(text) == number then return text end
  end
  return ("%.17g"):format(number)
end

---@param t table
---@param path any[]
---@return any[] keys In the order to write them.
---@return boolean is_object
local function keys_of(t, path)
  local keys, strings = {}, 0
  for key in pairs(t) do
    keys[#keys + 1] = key
    if type(key) == "string" then strings = strings + 1 end
  end
  local meta = getmetatable(t)
  if strings > 0 or (type(meta) == "table" and meta.json == "object") then
    if strings < #keys then fail(path, "is an object with a key that is not a string") end
    table.sort(keys)
    return keys, true
  end
  for index = 1, #keys do
    if rawget(t, index) == nil then fail(path, "has keys that are neither strings nor 1..n") end
    keys[index] = index
  end
  return keys, false
end

---@class mapledger.JsonStyle
---@field indent? string With one, each member has a line of its own.
---@field has_points? boolean Whether 5 is written as 5.0.

---@type fun(value: any, path: any[], style: mapledger.JsonStyle): string
local function encode(value, path, style)
  local kind = type(value)
  if kind == "string" then return quote(value) end
  if kind == "number" then
    local text = number_text(value, path)
    return style.has_points and not text:find("[.e]") and text .. ".0" or text
  end
  if kind == "boolean" then return tostring(value) end
  if value == nil or rawequal(value, json.null) then return "null" end
  local class = getmetatable(value)
  if class == "Vector" or class == "Angle" then kind = class end
  if kind ~= "table" then fail(path, "is of type " .. kind .. ", which JSON cannot hold") end
  if #path >= MAX_DEPTH then fail({ path[1] }, "contains itself, or is nested more than " .. MAX_DEPTH .. " deep") end

  local members, is_object = keys_of(value, path)
  local indent = #members > 0 and style.indent
  local margin = indent and "\n" .. indent:rep(#path) or ""
  local lead, colon = indent and margin .. indent or "", indent and ": " or ":"
  for index, key in ipairs(members) do
    path[#path + 1] = key
    members[index] = lead .. (is_object and quote(key) .. colon or "") .. encode(value[key], path, style)
    path[#path] = nil
  end
  return (is_object and "{" or "[") .. table.concat(members, ",") .. margin .. (is_object and "}" or "]")
end

---@type fun(value: any, style: mapledger.JsonStyle): string
function json.format(value, style)
  return encode(value, {}, style)
end

---@type fun(value: any): string
function json.encode(value)
  return encode(value, {}, {})
end

---@type fun(text: string): any
function json.decode(text)
  return decode(text, json.null)
end

return json
