-- A `require` for the agent's own modules. Neither game's would find them, and nothing may leak into its globals.

---@param compile fun(path: string): function Gives the chunk of a file such as "shared/json".
---@param globals table
---@return fun(name: string): any
return function(compile, globals)
  local loaded = {}
  local environment = setmetatable({}, { __index = globals })
  function environment.require(name)
    if loaded[name] == nil then
      local chunk = setfenv(compile((name:gsub("%.", "/"))), environment)
      -- Games ship old builds of LuaJIT, and that of Debian 12 miscompiles the loop in `unwire`.
      if jit then jit.off(chunk, true) end
      loaded[name] = chunk()
    end
    return loaded[name]
  end
  return environment.require
end
