-- The ways in which addons spell a position or an angle: `[1 2 3]`, `1.000 2.000 3.000`, `1;2;3;0;90;0`, a table
-- with three axes, or three numbers that may each be a text.
--
-- Where one text has six numbers, `skip` is 3 for the angle.

local NUMBER = "[%d.eE+-]+"
local AXES = { { "x", "y", "z" }, { "X", "Y", "Z" }, { "p", "y", "r" }, { "pitch", "yaw", "roll" }, { 1, 2, 3 } }
local GAME_DECIMALS = 4

local spelling = {}

---@type fun(value: any): number?
local function finite(value)
  local is_number = type(value) == "number" or type(value) == "string" and value:find("^%s*" .. NUMBER .. "%s*$")
  local number = is_number and tonumber(value)
  return number and math.abs(number) < math.huge and number or nil
end

---@type fun(value: table): any[]?
local function axes_of(value)
  for _, axes in ipairs(AXES) do
    if value[axes[1]] ~= nil and value[axes[2]] ~= nil and value[axes[3]] ~= nil then
      local count = 0
      for _ in pairs(value) do count = count + 1 end
      return count == 3 and axes or nil
    end
  end
  return nil
end

---The three parts as they are stored.
---@type fun(value: any, skip: integer): any[]?
local function parts_of(value, skip)
  if type(value) == "table" then
    local axes = axes_of(value)
    return axes and { value[axes[1]], value[axes[2]], value[axes[3]] }
  end
  if type(value) ~= "string" or value:find("[^%d.eE+%-%s;,%[%]{}()]") then return nil end
  local numbers = {}
  for number in value:gmatch(NUMBER) do numbers[#numbers + 1] = number end
  if #numbers ~= 3 and #numbers ~= 6 or #numbers < skip + 3 then return nil end
  return { unpack(numbers, skip + 1, skip + 3) }
end

---@type fun(value: any, skip: integer): number[]?
function spelling.read(value, skip)
  local parts = parts_of(value, skip) or {}
  local x, y, z = finite(parts[1]), finite(parts[2]), finite(parts[3])
  return x and y and z and { x, y, z } or nil
end

---How many decimals the store always writes. Nil if it writes as many as it takes, as the game's JSON does.
---@type fun(value: any, parts: any[]): integer?
local function fixed_decimals(value, parts)
  if type(value) == "string" and value:find("^[%[{]") then return nil end
  local decimals
  for _, part in ipairs(parts) do
    local own = type(part) == "string" and #(part:match("%.(%d*)$") or "")
    if not own or decimals and own ~= decimals then return nil end
    decimals = own
  end
  return decimals
end

---With four decimals at most, and no zeroes at the end.
---@type fun(number: number): string
function spelling.short(number)
  return (("%.4f"):format(number):gsub("%.?0+$", ""):gsub("^%-0$", "0"))
end

---@type fun(part: any, number: number, decimals: integer?): any
local function respell(part, number, decimals)
  if finite(part) == number then return part end
  if type(part) == "number" then return number end
  local text = decimals and ("%." .. decimals .. "f"):format(number) or spelling.short(number)
  if tonumber(text) == number then return text end
  text = ("%.14g"):format(number)
  return tonumber(text) == number and text or ("%.17g"):format(number)
end

---The nearest numbers that the value's spelling holds.
---@type fun(value: any, skip: integer, numbers: number[]): number[]
function spelling.rounded(value, skip, numbers)
  local format = "%." .. (fixed_decimals(value, parts_of(value, skip) or {}) or GAME_DECIMALS) .. "f"
  local rounded = {}
  for axis, number in ipairs(numbers) do rounded[axis] = tonumber(format:format(number)) + 0 end
  return rounded
end

---A value that `spelling.read` understands, with other numbers. Those that stay keep their very text.
---@type fun(value: any, skip: integer, numbers: number[]): any
function spelling.write(value, skip, numbers)
  local parts = assert(parts_of(value, skip))
  local decimals = fixed_decimals(value, parts)
  if type(value) == "table" then
    local written = {}
    for axis, key in ipairs(assert(axes_of(value))) do written[key] = respell(parts[axis], numbers[axis], decimals) end
    return written
  end
  local axis = -skip
  return (value:gsub(NUMBER, function(part)
    axis = axis + 1
    return numbers[axis] and respell(part, numbers[axis], decimals)
  end))
end

return spelling
