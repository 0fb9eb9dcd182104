-- A `require` for the agent's own modules. Neither game's would find them, and nothing may leak into its globals.

---@param compile fun(path: string): function Gives the chunk of a file such as "shared/json".
---@param globals table
---@return fun(name: string): any
return function(compile, globals)
  local loaded = {}
  local environment = setmetatable({}, { __index = globals })
  function environment.require(name)
    if loaded[name] == nil then loaded[name] = setfenv(compile((name:gsub("%.", "/"))), environment)() end
    return loaded[name]
  end
  return environment.require
end
