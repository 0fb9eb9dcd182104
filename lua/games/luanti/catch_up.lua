-- What a restore of the stopped map could not do: mend the light, and tell mods. `src/worlds/map/stopped.rs` lists it.
--
-- A line is a block's lowest node, or a restored node with the `param2` and the name that it had before.

local hooks = require("games.luanti.hooks")

local SLICE_SECONDS = 0.01

---@type fun(line: string, log: fun(problem: string))
local function settle(line, log)
  local x, y, z, rest = line:match("^(%-?%d+) (%-?%d+) (%-?%d+)(.*)")
  if not x then return end
  local pos = vector.new(tonumber(x), tonumber(y), tonumber(z))
  local param2, name = rest:match("^ (%d+) (%S+)")
  if not name then
    core.fix_light(pos, vector.add(pos, 15))
  elseif hooks.are_any() then
    hooks.run(pos, { name = core.registered_aliases[name] or name, param2 = tonumber(param2) or 0 }, log)
  end
end

---Gives a function to call in every server step. The list goes only once all of it is done.
---@param path string
---@param clock fun(): number
---@param log fun(problem: string)
---@return fun()
return function(path, clock, log)
  local file = io.open(path, "rb")
  return function()
    local deadline = file and clock() + SLICE_SECONDS
    while file and clock() < deadline do
      local line = file:read("*l")
      if line then
        local worked, problem = pcall(settle, line, log)
        if not worked then log(("after a restore, at %s: %s"):format(line, tostring(problem))) end
      else
        file:close()
        file = nil
        os.remove(path)
      end
    end
  end
end
