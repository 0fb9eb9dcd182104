-- The pieces of JSON text. It walks bytes rather than using patterns, which LuaJIT cannot compile.

local byte, char, sub, floor = string.byte, string.char, string.sub, math.floor

local QUOTE, BACKSLASH, MINUS = 34, 92, 45
local ESCAPES = { ['"'] = '"', ["\\"] = "\\", ["/"] = "/", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t" }

---@param text string
---@param at integer
---@param problem string
local function fail(text, at, problem)
  local before = sub(text, 1, at - 1)
  local _, newlines = before:gsub("\n", "")
  local column = before:reverse():find("\n", 1, true) or at
  error(("JSON line %d, column %d: %s"):format(newlines + 1, column, problem), 0)
end

---@type fun(text: string, at: integer, wanted: string)
local function unexpected(text, at, wanted)
  fail(text, at, ("expected %s, found %s"):format(wanted, at > #text and "the end" or ("%q"):format(sub(text, at, at))))
end

---@param code integer
---@return string
local function utf8_of(code)
  if code < 0x80 then return char(code) end
  local last = 0x80 + code % 64
  if code < 0x800 then return char(0xC0 + floor(code / 64), last) end
  local middle = 0x80 + floor(code / 64) % 64
  if code < 0x10000 then return char(0xE0 + floor(code / 4096), middle, last) end
  return char(0xF0 + floor(code / 262144), 0x80 + floor(code / 4096) % 64, middle, last)
end

---One character from UTF-16 code units.
---@param unit integer
---@param following? integer
---@return string? character Nil for half of a surrogate pair.
---@return integer units How many it took.
local function from_units(unit, following)
  if unit < 0xD800 or unit > 0xDFFF then return utf8_of(unit), 1 end
  if unit > 0xDBFF or not following or following < 0xDC00 or following > 0xDFFF then return nil, 1 end
  return utf8_of(0x10000 + (unit - 0xD800) * 1024 + following - 0xDC00), 2
end

---Undoes what Windows editors and PowerShell redirects do to a file.
---@param text string
---@return string
local function to_utf8(text)
  local first, second = byte(text, 1), byte(text, 2)
  if first == 0xEF and sub(text, 2, 3) == "\187\191" then return sub(text, 4) end
  local marked = (first == 0xFF and second == 0xFE) or (first == 0xFE and second == 0xFF)
  if not marked and (not second or (first == 0) == (second == 0)) then return text end
  local high = (first == 0xFE or first == 0) and 0 or 1
  local function unit(at)
    return at < #text and byte(text, at + high) * 256 + byte(text, at + 1 - high) or nil
  end
  local characters, at = {}, marked and 3 or 1
  while at <= #text do
    local character, units = from_units(unit(at) or 0xDC00, unit(at + 2))
    if not character then error(("JSON byte %d: broken UTF-16"):format(at), 0) end
    characters[#characters + 1], at = character, at + 2 * units
  end
  return table.concat(characters)
end

---@type fun(text: string, at: integer): integer, integer?
local function skip_space(text, at)
  local b = byte(text, at)
  while b == 32 or b == 10 or b == 13 or b == 9 do
    at = at + 1
    b = byte(text, at)
  end
  return at, b
end

---@type fun(text: string, at: integer): string, integer
local function read_escape(text, at)
  local simple = ESCAPES[sub(text, at + 1, at + 1)]
  if simple then return simple, at + 2 end
  local function unit(from)
    local digits = text:match("^\\u(%x%x%x%x)", from)
    return digits and tonumber(digits, 16)
  end
  local character, units = from_units(unit(at) or fail(text, at, "unknown escape"), unit(at + 6))
  if not character then fail(text, at, "half of a surrogate pair") end
  return character --[[@as string]], at + 6 * units
end

---@type fun(text: string, at: integer): string, integer
local function read_string(text, at)
  local start, pieces = at + 1, nil
  at = start
  while true do
    local b = byte(text, at)
    if b == QUOTE then
      if not pieces then return sub(text, start, at - 1), at + 1 end
      return table.concat(pieces) .. sub(text, start, at - 1), at + 1
    elseif b == BACKSLASH then
      pieces = pieces or {}
      pieces[#pieces + 1] = sub(text, start, at - 1)
      pieces[#pieces + 1], at = read_escape(text, at)
      start = at
    elseif b then
      at = at + 1
    else
      unexpected(text, at, "a closing quote")
    end
  end
end

---@type fun(text: string, at: integer): integer, integer?
local function skip_digits(text, at)
  local start, b = at, byte(text, at)
  while b and b >= 48 and b <= 57 do
    at = at + 1
    b = byte(text, at)
  end
  if at == start then unexpected(text, at, "a digit") end
  return at, b
end

---@param literal string
---@param number number
---@return boolean
local function loses_digits(literal, number)
  if number > -2 ^ 53 and number < 2 ^ 53 then return false end
  if number == math.huge or number == -math.huge then return true end
  if literal:find("^%-?%d+$") then return literal ~= ("%.0f"):format(number) or math.abs(number) > 2 ^ 53 end
  local whole = literal:match("^(%-?%d+)%.0+$")
  return whole ~= nil and whole ~= ("%.0f"):format(number)
end

---@type fun(text: string, start: integer): number, integer
local function read_number(text, start)
  local digits = byte(text, start) == MINUS and start + 1 or start
  local at, b = skip_digits(text, digits)
  if at > digits + 1 and byte(text, digits) == 48 then fail(text, start, "a number cannot start with 0") end
  if b == 46 then at, b = skip_digits(text, at + 1) end
  if b == 101 or b == 69 then
    local sign = byte(text, at + 1)
    at = skip_digits(text, (sign == MINUS or sign == 43) and at + 2 or at + 1)
  end
  return tonumber(sub(text, start, at - 1)) or math.huge, at
end

---Any value but an array or an object, and where it ends. Null is nil.
---@type fun(text: string, at: integer): string|number|boolean|nil, integer
local function read_plain(text, at)
  local b = byte(text, at)
  if b == QUOTE then return read_string(text, at) end
  if b == MINUS or (b and b >= 48 and b <= 57) then return read_number(text, at) end
  local word = sub(text, at, at + 3)
  if word == "true" then return true, at + 4 end
  if word == "null" then return nil, at + 4 end
  if sub(text, at, at + 4) ~= "false" then unexpected(text, at, "a value") end
  return false, at + 5
end

return {
  fail = fail, unexpected = unexpected, to_utf8 = to_utf8, skip_space = skip_space, read_string = read_string,
  read_plain = read_plain, loses_digits = loses_digits,
}
