-- Follows a store's `objects` through a document, to the arrays and objects that hold its objects.

local document = require("stores.document")

local NAME_KEYS = { "name", "Name", "id", "ID" }

---@class stores.Holder
---@field node stores.Node
---@field groups string[]
---@field map? string The key that was {map}.
---@field parent? stores.Holder
---@field step? string The one that led here from the parent.

local selector = {}

---An entry of a list that only leads on to objects is known by its name. Its position is the last resort.
---@type fun(node: stores.Node, index: integer): string
local function name_of(node, index)
  for _, key in ipairs(NAME_KEYS) do
    local name = document.member(node.items[index], key)
    if name and name.value ~= nil then return tostring(name.value) end
  end
  return node.keys[index]
end

---@type fun(holder: stores.Holder, step: string, index: integer): stores.Holder
local function inner(holder, step, index)
  local groups, key = { unpack(holder.groups) }, holder.node.keys[index]
  if step == "{kind}" or step == "*" then groups[#groups + 1] = step == "*" and name_of(holder.node, index) or key end
  local map = step == "{map}" and key or holder.map
  return { node = holder.node.items[index], groups = groups, map = map, parent = holder, step = step }
end

---Whether a step leads to a key. With no `map`, any key may be one.
---@type fun(step: string, key: string, map: string?): boolean
local function leads_to(step, key, map)
  if step == "{map}" then return map == nil or key:lower() == map:lower() end
  return step == key or step == "*" or step == "{kind}" or step == "{id}"
end

---@type fun(steps: stores.Path, root: stores.Node?, groups: string[], map: string?): stores.Holder[]
function selector.holders(steps, root, groups, map)
  local holders = root and root.keys and { { node = root, groups = groups } } or {}
  for depth = 1, #steps - 1 do
    local deeper = {}
    for _, holder in ipairs(holders) do
      for index, key in ipairs(holder.node.keys) do
        if holder.node.items[index].keys and leads_to(steps[depth], key, map) then
          deeper[#deeper + 1] = inner(holder, steps[depth], index)
        end
      end
    end
    holders = deeper
  end
  return holders
end

---The map that a holder's member says it is on, if the store has a field for that.
---@type fun(item: stores.Node, field: stores.Path?): string?
function selector.map_of(item, field)
  local node = field and item or nil ---@type stores.Node?
  for _, key in ipairs(field or {}) do node = document.member(node, key) end
  return node and type(node.value) == "string" and node.value --[[@as string]] or nil
end

---The indexes of the members that are objects of `map`, or with none of any map.
---@type fun(steps: stores.Path, field: stores.Path?, holder: stores.Holder, map: string?): integer[]
function selector.members(steps, field, holder, map)
  local indexes = {}
  for index, item in ipairs(holder.node.items) do
    local own_map = selector.map_of(item, field)
    local is_on_map = not field or own_map ~= nil and (map == nil or own_map:lower() == map:lower())
    if is_on_map and item.text ~= "null" and leads_to(steps[#steps], holder.node.keys[index], map) then
      indexes[#indexes + 1] = index
    end
  end
  return indexes
end

---Adds to `nodes` the objects of all maps, and the maps' own keys.
---@type fun(steps: stores.Path, field: stores.Path?, root: stores.Node, nodes: table<stores.Node, true>)
function selector.mark_objects(steps, field, root, nodes)
  for depth, step in ipairs(steps) do
    if step == "{map}" then
      steps = { unpack(steps, 1, depth) }
      break
    end
  end
  for _, holder in ipairs(selector.holders(steps, root, {})) do
    for _, index in ipairs(selector.members(steps, field, holder)) do nodes[holder.node.items[index]] = true end
  end
end

---An empty container for a step to lead into.
---@type fun(step: string): stores.Node
function selector.container_for(step)
  return document.container(step == "*" or step == "1")
end

---@type fun(node: stores.Node, step: string, wanted: string): integer?
local function find(node, step, wanted)
  for index, key in ipairs(node.keys) do
    if step == "*" and name_of(node, index) == wanted or step ~= "*" and key == wanted then return index end
    if step == "{map}" and key:lower() == wanted:lower() then return index end
  end
  return nil
end

---The holder for objects with these groups, made if it is not there. The first `skipped` groups are the file's.
---@type fun(steps: stores.Path, root: stores.Node, groups: string[], skipped: integer, map: string): stores.Holder
function selector.make_holder(steps, root, groups, skipped, map)
  local holder = { node = root, groups = { unpack(groups, 1, skipped) } }
  for depth = 1, #steps - 1 do
    local step = steps[depth]
    local key = step == "{map}" and map or (step == "{kind}" or step == "*") and groups[#holder.groups + 1] or step
    local index = find(holder.node, step, key)
    if not index then
      if step == "*" then error(("the entry %q that held it is gone; add that in the game first"):format(key), 0) end
      document.append(holder.node, key, selector.container_for(steps[depth + 1]))
      index = #holder.node.items
    end
    if holder.node.items[index].text == "null" then
      holder.node.items[index] = selector.container_for(steps[depth + 1])
    end
    holder = inner(holder, step, index)
    if not holder.node.keys then error(("%q now holds a plain value, where the objects belong"):format(key), 0) end
  end
  return holder
end

return selector
