-- core.deserialize. The engine runs the text; this only parses it, so a saved file can never be code.

local sandbox = require("host.sandbox")

local MAX_DEPTH = 200
local ESCAPES = { a = "\a", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", v = "\v" }
local WORDS = { ["true"] = true, ["false"] = false, inf = math.huge, nan = 0 / 0 }

---@class mapledger.LiteralReader
---@field text string
---@field at integer
---@field variables table<string, any> Where the file keeps the values that it uses more than once.

---@type fun(reader: mapledger.LiteralReader, wanted: string)
local function fail(reader, wanted)
  local _, newlines = reader.text:sub(1, reader.at):gsub("\n", "")
  error(("line %d, byte %d: expected %s"):format(newlines + 1, reader.at, wanted), 0)
end

---Passes over white space and `pattern`, if that comes next, and gives its capture.
---@type fun(reader: mapledger.LiteralReader, pattern: string): string|boolean
local function accept(reader, pattern)
  reader.at = reader.text:match("^%s*()", reader.at)
  local _, last, capture = reader.text:find("^" .. pattern, reader.at)
  reader.at = last and last + 1 or reader.at
  return last ~= nil and (capture or true)
end

---@type fun(reader: mapledger.LiteralReader, symbol: string)
local function expect(reader, symbol)
  if not accept(reader, "%" .. symbol) then fail(reader, symbol) end
end

---@type fun(reader: mapledger.LiteralReader, quote: string): string
local function read_string(reader, quote)
  local parts, text = {}, reader.text
  while true do
    local stop = text:find("[\\" .. quote .. "]", reader.at) or fail(reader, "the end of the string") --[[@as integer]]
    parts[#parts + 1], reader.at = text:sub(reader.at, stop - 1), stop + 1
    if text:sub(stop, stop) == quote then return table.concat(parts) end
    local digits = text:match("^%d%d?%d?", reader.at)
    local escape = digits or text:match("^\r\n", reader.at) or text:sub(reader.at, reader.at)
    if digits and tonumber(digits) > 255 then fail(reader, "a byte") end
    parts[#parts + 1] = digits and string.char(tonumber(digits) --[[@as integer]]) or ESCAPES[escape] or escape:sub(-1)
    reader.at = reader.at + #escape
  end
end

---@type fun(reader: mapledger.LiteralReader, depth: integer): any
local read_value

---The key of a `[key]` whose bracket is open.
---@type fun(reader: mapledger.LiteralReader, depth: integer): any
local function read_key(reader, depth)
  local key = read_value(reader, depth + 1)
  if key == nil or key ~= key then fail(reader, "a key") end
  expect(reader, "]")
  return key
end

---Follows a variable such as `_[1].pos1`, and gives the table that holds it and its key there.
---@type fun(reader: mapledger.LiteralReader, name: string, depth: integer): table, any
local function read_variable(reader, name, depth)
  local holder = reader.variables
  local key = name --[[@as any]]
  while true do
    local member = accept(reader, "%.([%a_][%w_]*)")
    if not member and not accept(reader, "%[") then return holder, key end
    holder = holder[key]
    if type(holder) ~= "table" then fail(reader, "a table that was defined") end
    key = member or read_key(reader, depth)
  end
end

---The members of a table whose brace is open.
---@type fun(reader: mapledger.LiteralReader, depth: integer): table
local function read_table(reader, depth)
  local t, index = {}, 0
  while not accept(reader, "}") do
    local key = accept(reader, "([%a_][%w_]*)%s*=") --[[@as any]]
    if not key and accept(reader, "%[") then
      key = read_key(reader, depth)
      expect(reader, "=")
    elseif not key then
      index = index + 1
      key = index
    end
    t[key] = read_value(reader, depth + 1)
    if not accept(reader, "[,;]") then
      expect(reader, "}")
      break
    end
  end
  return t
end

function read_value(reader, depth)
  if depth > MAX_DEPTH then fail(reader, "less nesting") end
  local quote = accept(reader, "([\"'])")
  if quote then return read_string(reader, quote --[[@as string]]) end
  if accept(reader, "{") then return read_table(reader, depth) end
  local name = accept(reader, "([%a_][%w_]*)") --[[@as string]]
  if not name then
    local number = tonumber(accept(reader, "([%w.+-]+)") or "") or fail(reader, "data")
    -- The engine writes an infinity as 1/0.
    return accept(reader, "/%s*0") and number / 0 or number
  end
  if name == "nil" or WORDS[name] ~= nil then return WORDS[name] end
  local holder, key = read_variable(reader, name, depth)
  if holder[key] == nil then fail(reader, "data") end
  return holder[key]
end

---Reads what `core.serialize` writes: assignments that build any shared values, then `return` and a table.
---@type fun(text: string): any
local function parse(text)
  local reader = { text = text, at = 1, variables = {} }
  while not accept(reader, "return%f[^%w_]") do
    accept(reader, "local%s")
    local name = accept(reader, "([%a_][%w_]*)") or fail(reader, "`return`")
    local holder, key = read_variable(reader, name --[[@as string]], 0)
    expect(reader, "=")
    holder[key] = read_value(reader, 1)
    accept(reader, ";")
  end
  local value = read_value(reader, 0)
  accept(reader, ";")
  if not accept(reader, "$") then fail(reader, "the end") end
  return value
end

---Nil and the reason for anything but data.
---@type fun(text: any): any, string?
return function(text)
  if type(text) ~= "string" then return nil, "core.deserialize needs a string, not " .. type(text) end
  if text == "" then return nil end
  local is_data, value = pcall(parse, text)
  if is_data then return value end
  sandbox.check_limits(value)
  return nil, value
end
