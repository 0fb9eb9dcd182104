-- `print` and its kin, for the host and the agent to send to the command.

local kind_of = require("shared.geometry").type

---@type fun(a: any, b: any): boolean
local function before(a, b)
  if type(a) == "number" and type(b) == "number" then return a < b end
  return tostring(a) < tostring(b)
end

---@type fun(t: table, depth: integer, open: table<table, true>, show: fun(line: string))
local function show_table(t, depth, open, show)
  local keys = {}
  for key in pairs(t) do keys[#keys + 1] = key end
  table.sort(keys, before)
  open[t] = true
  for _, key in ipairs(keys) do
    local value = t[key]
    local name = ("\t"):rep(depth) .. (type(key) == "string" and '["%s"]' or "[%s]"):format(tostring(key))
    if kind_of(value) == "table" and not open[value] then
      show(name .. ":")
      show_table(value, depth + 2, open, show)
    else
      show(name .. "\t=\t" .. tostring(value))
    end
  end
  open[t] = nil
end

---@param show fun(line: string)
---@return table<string, function> globals
return function(show)
  local function printer(separator)
    return function(...)
      local parts = {}
      for index = 1, select("#", ...) do parts[index] = tostring((select(index, ...))) end
      show((table.concat(parts, separator):gsub("\n$", "")))
    end
  end
  return {
    print = printer("\t"), Msg = printer(""), MsgN = printer(""),
    PrintTable = function(t, indent) show_table(t, indent or 0, {}, show) end,
  }
end
