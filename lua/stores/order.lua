-- The order and the holes of a list. They are no part of an object, so a Version keeps them in the adapter's layout.

local document = require("stores.document")
local selector = require("stores.selector")

---@class stores.Order
---@field members string[] The id of each. Another map's is that map's name with a count.
---@field keys? string[] Those of a list that is saved with keys, as one with a hole is.
---@field is_array boolean
---@field spacing? string[] The lead, the trail and the colon of one that is indented.

local order = {}

---@type fun(store: stores.Store, node: stores.Node, ids: table<stores.Node, string>): string[]
local function names_of(store, node, ids)
  local names, counts = {}, {}
  for index, item in ipairs(node.items) do
    names[index] = ids[item]
    if not ids[item] then
      local map = (selector.map_of(item, store.map) or ""):lower()
      counts[map] = (counts[map] or 0) + 1
      names[index] = "#" .. map .. "#" .. counts[map]
    end
  end
  return names
end

---@type fun(store: stores.Store): boolean
local function is_list(store)
  return store.objects[#store.objects] == "*"
end

---@type fun(store: stores.Store, node: stores.Node, ids: table<stores.Node, string>): stores.Order
function order.of(store, node, ids)
  local keys = is_list(store) and not node.is_array and node.keys or nil
  local spacing = (node.lead or "") ~= "" and { node.lead, node.trail, node.colon } or nil
  return { members = names_of(store, node, ids), keys = keys, is_array = node.is_array == true, spacing = spacing }
end

---The key for a new member of a list.
---@type fun(keys: table<any, string>): string
function order.next_key(keys)
  local highest = 0
  for _, key in pairs(keys) do highest = math.max(highest, key:find("^%d+$") and tonumber(key) or 0) end
  return ("%d"):format(highest + 1)
end

---Puts the members in the recorded order, under the recorded keys. One that is new stays after the one before it.
---@type fun(store: stores.Store, node: stores.Node, ids: table<stores.Node, string>, recorded: stores.Order)
function order.restore(store, node, ids, recorded)
  local rank_of, members, rank = {}, {}, 0
  for index, name in ipairs(recorded.members) do rank_of[name] = index end
  for index, name in ipairs(names_of(store, node, ids)) do
    rank = rank_of[name] or rank
    local key = rank_of[name] and (recorded.keys or {})[rank] or not is_list(store) and node.keys[index] or nil
    members[index] = { item = node.items[index], key = key, rank = rank, index = index }
  end
  table.sort(members, function(a, b) return a.rank < b.rank or a.rank == b.rank and a.index < b.index end)

  local free_key = tonumber(order.next_key(recorded.keys or {}))
  node.keys, node.items, node.is_array = {}, {}, recorded.is_array
  if recorded.spacing and not node.lead then node.lead, node.trail, node.colon = unpack(recorded.spacing) end
  for _, member in ipairs(members) do
    document.append(node, member.key or tostring(free_key), member.item)
    if not member.key then free_key = free_key + 1 end
  end
end

return order
