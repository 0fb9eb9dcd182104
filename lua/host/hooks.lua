-- Enough of the game's `hook` library for an addon to load, and for a fixture to fire its events.

local hooks = {}

local listeners = {} ---@type table<any, table<any, function>>
local has_run = {} ---@type table<any, true>

local library = {}
hooks.library = library

---@type fun(event: any, name: any, listener: function?)
function library.Add(event, name, listener)
  listeners[event] = listeners[event] or {}
  listeners[event][name] = listener
end

---@type fun(event: any, name: any)
function library.Remove(event, name)
  library.Add(event, name, nil)
end

---@type fun(event: any, ...: any): any
function library.Run(event, ...)
  has_run[event] = true
  for _, listener in pairs(listeners[event] or {}) do
    local result = listener(...)
    if result ~= nil then return result end
  end
  return nil
end

---@type fun(event: any, gamemode: any, ...: any): any
function library.Call(event, _, ...)
  return library.Run(event, ...)
end

---Fires an event, unless the fixture has done so itself.
---@param event string
function hooks.run_once(event)
  if not has_run[event] then library.Run(event) end
end

return hooks
