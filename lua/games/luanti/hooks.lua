-- Tells mods of restored nodes. A restore runs no node callback, so a mod with an index of its own would not hear.

local hooks = {}

---@type luanti.RestoreHook[]
local registered = {}

---@param hook luanti.RestoreHook
function hooks.register(hook)
  if type(hook) ~= "function" then error("register_on_node_restored needs a function, not " .. type(hook), 2) end
  registered[#registered + 1] = hook
end

---@return boolean
function hooks.are_any()
  return #registered > 0
end

---One hook's error stops neither the others nor the restore.
---@param pos table
---@param old_node { name: string, param2: integer }
---@param report fun(problem: string)
function hooks.run(pos, old_node, report)
  if not core.get_node_or_nil(pos) then core.load_area(pos) end
  for _, hook in ipairs(registered) do
    -- Each gets copies, since mods change the tables that they are given.
    local old = { name = old_node.name, param2 = old_node.param2 }
    local worked, problem = pcall(hook, vector.new(pos), core.get_node(pos), old)
    if not worked then report("a mod's hook for restored nodes failed: " .. tostring(problem)) end
  end
end

return hooks
