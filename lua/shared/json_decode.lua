-- JSON text to Lua values.

local json_text = require("shared.json_text")

local fail, unexpected, skip_space = json_text.fail, json_text.unexpected, json_text.skip_space
local read_string, read_plain = json_text.read_string, json_text.read_plain

local MAX_DEPTH = 200
local EXACT_INTEGERS = 2 ^ 53
local QUOTE, COMMA, COLON = 34, 44, 58
local OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT = 91, 93, 123, 125

---@class mapledger.JsonReader
---@field text string
---@field null table
---@field object table The metatable that keeps an object an object when it is empty.
---@field is_lenient? boolean Whether a long number is rounded and a repeated key wins, as in the games.

local read_value

---@type fun(reader: mapledger.JsonReader, at: integer, depth: integer): table, integer
local function read_array(reader, at, depth)
  local text, array, count = reader.text, {}, 0
  local b
  at, b = skip_space(text, at + 1)
  if b == CLOSE_ARRAY then return array, at + 1 end
  while true do
    count = count + 1
    array[count], at = read_value(reader, at, depth)
    at, b = skip_space(text, at)
    if b == CLOSE_ARRAY then return array, at + 1 end
    if b ~= COMMA then unexpected(text, at, "a comma or ]") end
    at = at + 1
  end
end

---@type fun(reader: mapledger.JsonReader, at: integer, depth: integer): table, integer
local function read_object(reader, at, depth)
  local text, object = reader.text, {}
  local b, key
  at, b = skip_space(text, at + 1)
  if b == CLOSE_OBJECT then return setmetatable(object, reader.object), at + 1 end
  while true do
    if b ~= QUOTE then unexpected(text, at, "a key in double quotes") end
    local start = at
    key, at = read_string(text, at)
    if object[key] ~= nil and not reader.is_lenient then fail(text, start, ("the key %q appears twice"):format(key)) end
    at, b = skip_space(text, at)
    if b ~= COLON then unexpected(text, at, "a colon") end
    object[key], at = read_value(reader, at + 1, depth)
    at, b = skip_space(text, at)
    if b == CLOSE_OBJECT then return setmetatable(object, reader.object), at + 1 end
    if b ~= COMMA then unexpected(text, at, "a comma or }") end
    at, b = skip_space(text, at + 1)
  end
end

---@type fun(reader: mapledger.JsonReader, at: integer, depth: integer): any, integer
function read_value(reader, at, depth)
  local text = reader.text
  local b
  at, b = skip_space(text, at)
  if b == OPEN_OBJECT or b == OPEN_ARRAY then
    if depth >= MAX_DEPTH then fail(text, at, "nested more than " .. MAX_DEPTH .. " deep") end
    return (b == OPEN_OBJECT and read_object or read_array)(reader, at, depth + 1)
  end
  local value, after = read_plain(text, at)
  if value == nil then return reader.null, after end
  if type(value) == "number" and (value >= EXACT_INTEGERS or value <= -EXACT_INTEGERS) and not reader.is_lenient then
    local literal = text:sub(at, after - 1)
    if json_text.loses_digits(literal, value) then
      fail(text, at, literal .. " does not fit a Lua number; store it as text")
    end
  end
  return value, after
end

---@param text string
---@param null table
---@param is_lenient? boolean
---@return any
return function(text, null, is_lenient)
  if type(text) ~= "string" then error("json.decode needs a string, not " .. type(text), 0) end
  text = json_text.to_utf8(text)
  local reader = { text = text, null = null, object = { json = "object" }, is_lenient = is_lenient }
  local value, at = read_value(reader, 1, 0)
  at = skip_space(text, at)
  if at <= #text then unexpected(text, at, "the end") end
  return value
end
