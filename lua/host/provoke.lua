-- For `check`: takes over all that differs from run to run, so that it can be varied one thing at a time.

local clock = require("host.clock")

local raw_next, raw_tostring = next, tostring

---@class mapledger.Conditions
---@field clock number Seconds since the server started.
---@field random number The generator's seed.
---@field order number 0 sorts the keys of `pairs`, 1 reverses them, and anything else seeds a shuffle.
---@field addresses number Where tables seem to lie in memory.

local provoke = {}

local current ---@type mapledger.Conditions
local serials, last_serial = setmetatable({}, { __mode = "k" }), 0
local successors = setmetatable({}, { __mode = "k" })

---@type fun(object: any): integer
local function serial(object)
  if not serials[object] then
    last_serial = last_serial + 1
    serials[object] = last_serial
  end
  return serials[object]
end

---@type fun(a: any, b: any): boolean
local function before(a, b)
  local kind = type(a)
  if kind ~= type(b) then return kind < type(b) end
  if kind == "number" or kind == "string" then return a < b end
  if kind == "boolean" then return b and not a end
  return serial(a) < serial(b)
end

---The keys 1 to n keep their order, as they do in practice, and the rest follow in the order that is set.
---@type fun(t: table): any[]
local function ordered_keys(t)
  local keys, others = {}, {}
  while rawget(t, #keys + 1) ~= nil do keys[#keys + 1] = #keys + 1 end
  for key in raw_next, t do
    if not keys[key] then others[#others + 1] = key end
  end
  table.sort(others, before)
  local state, listed = current.order, #keys
  for index = 1, #others do
    if current.order > 1 then
      state = state * 48271 % 2147483647
      local pick = index + state % (#others - index + 1)
      others[index], others[pick] = others[pick], others[index]
    end
    keys[listed + index] = others[current.order == 1 and #others + 1 - index or index]
  end
  return keys
end

---@type fun(t: table, key: any): any, any
local function ordered_next(t, key)
  if type(t) ~= "table" then error("bad argument #1 to 'next' (table expected, got " .. type(t) .. ")", 2) end
  local chain = successors[t]
  if key == nil or not chain or chain.after[key] == nil then
    local keys = ordered_keys(t)
    chain = { first = keys[1], after = {} }
    for index, each in ipairs(keys) do chain.after[each] = { keys[index + 1] } end
    successors[t] = chain
  end
  repeat
    if key == nil then key = chain.first else key = (chain.after[key] or {})[1] end
  until key == nil or rawget(t, key) ~= nil
  if key == nil then return nil end
  return key, rawget(t, key)
end

---@type fun(t: table): function, table
local function ordered_pairs(t)
  if type(t) ~= "table" then error("bad argument #1 to 'pairs' (table expected, got " .. type(t) .. ")", 2) end
  local keys, index = ordered_keys(t), 0
  return function()
    repeat index = index + 1 until keys[index] == nil or rawget(t, keys[index]) ~= nil
    if keys[index] ~= nil then return keys[index], rawget(t, keys[index]) end
  end, t
end

---@type fun(value: any): string
local function steady_tostring(value)
  local text, kind = raw_tostring(value), type(value)
  if kind == "string" or not text:find("^%a+: 0x%x+$") then return text end
  return ("%s: 0x%08x"):format(kind, current.addresses * 0x1000000 + serial(value) * 0x40)
end

---@param conditions mapledger.Conditions
function provoke.set(conditions)
  current = conditions
  clock.set(conditions.clock)
  math.randomseed(conditions.random)
end

---Call it before the sandbox copies the globals.
---@param conditions mapledger.Conditions
function provoke.start(conditions)
  rawset(_G, "next", ordered_next)
  rawset(_G, "pairs", ordered_pairs)
  rawset(_G, "tostring", steady_tostring)
  provoke.set(conditions)
end

return provoke
