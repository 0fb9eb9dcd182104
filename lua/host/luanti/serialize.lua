-- core.serialize. Its keys are sorted, and unlike the engine's it never writes what the engine could not load.

local helpers = require("shared.helpers")

local MAX_DEPTH = 200
-- LuaJIT loads no chunk with more than 65,536 constants. Each table that is spelt out with its members is one.
local MAX_CONSTANTS = 65000

---@type fun(value: any): string
local function scalar(value)
  if type(value) == "string" then return ("%q"):format(value) end
  if type(value) == "boolean" or value == nil then return tostring(value) end
  if type(value) ~= "number" then error("core.serialize cannot write a " .. type(value), 0) end
  -- Not every engine knows `nan` and `inf`.
  if value ~= value then return "0/0" end
  if value == math.huge then return "1/0" end
  if value == -math.huge then return "-1/0" end
  return ("%.17g"):format(value)
end

---@type fun(value: any, tally: { tables: integer }, depth: integer): string
local function literal(value, tally, depth)
  if type(value) ~= "table" then return scalar(value) end
  if depth > MAX_DEPTH then error("core.serialize: the table contains itself, or is nested too deep", 0) end
  tally.tables = tally.tables + 1
  local entries = {}
  for key, member in next, value do
    entries[#entries + 1] = ("[%s] = %s"):format(scalar(key), literal(member, tally, depth + 1))
  end
  table.sort(entries)
  return "{" .. table.concat(entries, ", ") .. "}"
end

---Adds the statements that fill the table `name`, and notes the strings and numbers that they use.
---@type fun(name: string, t: table, statements: string[], constants: table<string, boolean>)
local function add_assignments(name, t, statements, constants)
  local keys = helpers.table.GetKeys(t)
  table.sort(keys, function(a, b) return scalar(a) < scalar(b) end)
  for _, key in ipairs(keys) do
    local member = ("%s[%s]"):format(name, scalar(key))
    local value = type(t[key]) == "table" and "{}" or scalar(t[key])
    statements[#statements + 1] = member .. "=" .. value
    constants[scalar(key)] = true
    constants[value] = true
    if type(t[key]) == "table" then add_assignments(member, t[key], statements, constants) end
  end
end

---A value with too many tables for one literal is written as statements that build it.
---@type fun(value: any): string
return function(value)
  local tally = { tables = 0 }
  local text = "return " .. literal(value, tally, 1)
  if tally.tables <= MAX_CONSTANTS then return text end

  local statements = { "local _ = {}" }
  local constants = {}
  add_assignments("_", value, statements, constants)
  local strings = 0
  for constant in pairs(constants) do
    if constant:find('^"') then strings = strings + 1 end
  end
  -- Strings and numbers each have a limit of their own.
  if math.max(strings, helpers.table.Count(constants) - strings) > MAX_CONSTANTS then
    error("core.serialize: the game cannot load this many values in the Lua form; have the mod save them as JSON", 0)
  end
  return table.concat(statements, "\n") .. "\nreturn _"
end
