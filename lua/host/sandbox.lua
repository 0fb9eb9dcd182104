-- The globals that a fixture and adapters get in the host: an allow-list, copied for each of them.

local clock = require("host.clock")
local helpers = require("shared.helpers")
local hooks = require("host.hooks")
local printing = require("shared.printing")

local FUNCTIONS = {
  "assert", "error", "getmetatable", "ipairs", "next", "pairs", "rawequal", "rawget", "rawset", "select",
  "setmetatable", "tonumber", "tostring", "unpack", "_VERSION",
}
-- Inside Lua, these texts are all that tells a failed allocation from other errors. Nothing else may depend on them.
local LUAJIT_OUT_OF_MEMORY = "not enough memory"
local LUAJIT_HANDLER_FAILED = "error in error handling"
-- An error handler needs less than this, so with more to spare it failed for another reason than memory.
local HANDLER_KILOBYTES = 1024
-- Each nested coroutine takes C stack, for which LuaJIT has no limit of its own.
local MAX_NESTED_COROUTINES = 190

local sandbox = {
  ---Rust reads this once the request has failed. With no memory left, even a call to tell it would fail.
  is_out_of_memory = false,
  ---The most that Lua may hold while the present adapter runs.
  ceiling_kilobytes = math.huge,
}

local is_stopped = function() return false end
local allowed = {} ---@type string[]

---@type fun(from: table, into: table?): table
local function copy(from, into)
  into = into or {}
  for key, value in pairs(from) do into[key] = value end
  return into
end

---Raises an overrun again, so that no `pcall` can carry on past a limit.
---@param problem any What was caught.
function sandbox.check_limits(problem)
  local is_nearly_full = collectgarbage("count") > sandbox.ceiling_kilobytes - HANDLER_KILOBYTES
  if problem == LUAJIT_OUT_OF_MEMORY or problem == LUAJIT_HANDLER_FAILED and is_nearly_full then
    sandbox.is_out_of_memory = true
  end
  if sandbox.is_out_of_memory or is_stopped() then error(problem, 0) end
end

---@type fun(worked: boolean, ...: any): boolean, ...
local function unless_overrun(worked, ...)
  if not worked then sandbox.check_limits((...)) end
  return worked, ...
end

---Calls an `xpcall` handler once the stack has unwound, so that it can neither hide an overrun nor garble its own.
---With no `debug` library, a handler cannot tell the difference.
---@type fun(handler: function, worked: boolean, ...: any): boolean, ...
local function handled(handler, worked, ...)
  if worked then return true, ... end
  local _, result = unless_overrun(pcall(handler, (...)))
  return false, result
end

---@return table
local function coroutines()
  local library, depth = copy(coroutine), 0
  local function leave(...)
    depth = depth - 1
    return unless_overrun(...)
  end
  function library.resume(thread, ...)
    assert(type(thread) == "thread", "coroutine expected")
    if depth >= MAX_NESTED_COROUTINES then error("stack overflow: coroutines are nested too deep", 2) end
    depth = depth + 1
    return leave(coroutine.resume(thread, ...))
  end
  local function or_raise(worked, ...)
    if not worked then error((...), 0) end
    return ...
  end
  function library.wrap(body)
    local thread = coroutine.create(body)
    return function(...) return or_raise(library.resume(thread, ...)) end
  end
  return library
end

---The globals that stand for the game's.
---@param bridge mapledger.Bridge
---@return table
function sandbox.new_world(bridge)
  is_stopped = bridge.is_stopped
  local world = copy(helpers, copy(clock.globals))
  for _, name in ipairs(FUNCTIONS) do world[name] = _G[name] end
  for _, name in ipairs({ "string", "table", "math", "bit" }) do
    world[name] = copy(world[name] or {}, copy(_G[name]))
  end
  world.string.dump, world.coroutine = nil, coroutines()
  world.SERVER, world.CLIENT = true, false
  world.AddCSLuaFile, world.isentity = function() end, function() return false end
  world.hook = copy(hooks.library)
  world.NULL = { IsValid = function() return false end }
  copy(printing(bridge.print), world)
  world.ErrorNoHalt = world.Msg
  function world.pcall(...) return unless_overrun(pcall(...)) end
  function world.xpcall(body, handler, ...) return handled(handler, unless_overrun(pcall(body, ...))) end

  allowed = helpers.table.GetKeys(world)
  world._G = world
  getmetatable("").__index = world.string
  return world
end

---Gives each adapter globals of its own over the world's, with its own copy of every library.
---@param sources mapledger.Source[]
---@param world table
function sandbox.confine(sources, world)
  local strings = getmetatable("")
  strings.__index, strings.__metatable = copy(string, copy(world.string)), "string"
  strings.__index.dump = nil
  for _, source in ipairs(sources) do
    local globals = {}
    for _, name in ipairs(allowed) do
      local value = world[name]
      globals[name] = type(value) == "table" and name ~= "NULL" and copy(value) or value
    end
    if source.chunk then setfenv(source.chunk, setmetatable(globals, { __index = world })) end
  end
end

return sandbox
