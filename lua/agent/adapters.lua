-- Compiles the installed adapters, each with globals of its own over the game's.

local adapters = {}

---What `mapledger agent install` wrote.
---@class mapledger.Installed
---@field core string
---@field adapters { name: string, hash: string, code: string }[]

---@param game mapledger.Game
---@return mapledger.Installed
function adapters.installed(game)
  return setfenv(assert(game.compile(game.source("installed"), "installed.lua")), {})()
end

---A compiled loop never calls the watchdog's hook.
---@type fun(chunk: function?, problem: string?): function?, string?
local function interpreted(chunk, problem)
  if chunk and jit then jit.off(chunk, true) end
  return chunk, problem
end

---@param game mapledger.Game
---@param running fun(): mapledger.Job?
---@return table
local function new_globals(game, running)
  local globals = {}
  for name, helper in pairs(game.helpers) do globals[name] = helper end
  for _, name in ipairs({ "string", "table", "math", "coroutine" }) do
    globals[name] = setmetatable({}, { __index = game.globals[name] })
    for key, helper in pairs(game.helpers[name] or {}) do globals[name][key] = helper end
  end
  -- A handler of the watchdog's error runs inside its hook, where nothing could stop it.
  function globals.xpcall(work, handler, ...)
    return xpcall(work, function(problem)
      local job = running()
      return job and job.watchdog.overrun or handler(problem)
    end, ...)
  end
  -- It would pass a server step that is neither charged to the adapter nor known to have sliced the capture.
  function globals.coroutine.yield(...)
    local job = running()
    if job and coroutine.running() == job.thread then error("to pause, call ctx.wait", 2) end
    return coroutine.yield(...)
  end
  for _, name in ipairs({ "load", "loadfile", "loadstring" }) do
    local load = rawget(game.globals, name)
    globals[name] = load and function(...) return interpreted(load(...)) end
  end
  globals._G = game.globals
  return setmetatable(globals, { __index = game.globals })
end

---@param game mapledger.Game
---@param installed mapledger.Installed
---@param running fun(): mapledger.Job?
---@return mapledger.Source[]
function adapters.compile(game, installed, running)
  local sources = {}
  for index, file in ipairs(installed.adapters) do
    local chunk, problem = interpreted(game.compile(file.code, file.name))
    if chunk then setfenv(chunk, new_globals(game, running)) end
    sources[index] = { name = file.name, chunk = chunk, problem = problem }
  end
  return sources
end

---@param installed mapledger.Installed
---@param source string A chunk's name.
---@return boolean
function adapters.owns(installed, source)
  for _, file in ipairs(installed.adapters) do
    if source == "@" .. file.name then return true end
  end
  return false
end

---@param installed mapledger.Installed
---@return string? # "file:line" of the innermost adapter code on the stack.
function adapters.locate(installed)
  for level = 2, 32 do
    local frame = debug.getinfo(level, "Sl")
    if not frame then break end
    if adapters.owns(installed, frame.source) then return frame.source:sub(2) .. ":" .. frame.currentline end
  end
  return nil
end

return adapters
