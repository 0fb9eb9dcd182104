-- Carries a restore's steps out on a store's files or cells, and saves those that they touch.

local contents = require("stores.contents")
local document = require("stores.document")
local ids = require("stores.ids")
local objects = require("stores.objects")
local order = require("stores.order")
local selector = require("stores.selector")

---@class stores.Editor
---@field ctx mapledger.Context
---@field store stores.Store
---@field source stores.Source
---@field by_name table<string, stores.Contents>
---@field by_id table<string, stores.DocumentEntry>
---@field id_of table<stores.Node, string>
---@field removed table<stores.Node, true>
---@field touched table<stores.Contents, true>
---@field holders table<string, stores.Holder> Those that creations have found, by their groups.
local Editor = {}
Editor.__index = Editor

---@type fun(ctx: mapledger.Context, store: stores.Store, source: stores.Source, read: stores.Reading): stores.Editor
function Editor.new(ctx, store, source, read)
  local self = setmetatable({
    ctx = ctx, store = store, source = source, id_of = read.id_of,
    by_name = {}, by_id = {}, removed = {}, touched = {}, holders = {},
  }, Editor)
  for _, parsed in ipairs(read.contents) do self.by_name[parsed.name] = parsed end
  for _, entry in ipairs(read.entries) do self.by_id[entry.record.localId] = entry end
  return self
end

---The file or cell with these groups and this key. One that is lost starts as the Version recorded it.
---@param groups string[]
---@param key? string
---@return stores.Contents
function Editor:open(groups, key)
  local saved = self.source.locate(self.ctx, groups, key)
  local parsed = self.by_name[saved.name]
  if not parsed or not parsed.content then
    local layout = self.ctx.layout[saved.name] ---@type stores.Layout?
    saved.content, saved.kept = layout and layout.skeleton or "", layout and layout.kept
    parsed = contents.parse(self.store, saved)
    parsed.packing, self.by_name[saved.name] = layout and layout.packing, parsed
  end
  self.touched[parsed] = true
  return parsed
end

---@param parsed stores.Contents
---@param groups string[]
---@return stores.Holder
function Editor:holder(parsed, groups)
  if parsed.is_whole then error(parsed.shown .. " cannot be parsed; restore all of it, with no filter", 0) end
  local steps, name = self.store.objects, ids.prefix(groups)
  parsed.root = parsed.root or selector.container_for(steps[1])
  self.holders[name] = self.holders[name]
    or selector.make_holder(steps, parsed.root, groups, #parsed.groups, self.ctx.map)
  return self.holders[name]
end

---@param record mapledger.Record
function Editor:remove(record)
  local entry = self.by_id[record.localId]
  local parsed = entry and entry.contents or self:open(ids.split(record.localId))
  self.by_id[record.localId], self.touched[parsed] = nil, true
  if entry and entry.holder then
    self.removed[entry.node] = true
  else
    parsed.content, parsed.root, parsed.is_whole = nil, nil, false
  end
end

---@param holder stores.Holder
---@param key? string
---@param node stores.Node
function Editor:add(holder, key, node)
  local last = self.store.objects[#self.store.objects]
  if last == "*" then
    key = holder.node.is_array and tostring(#holder.node.items + 1) or order.next_key(holder.node.keys)
  elseif last ~= "{id}" and last ~= "{kind}" then
    key = last == "{map}" and self.ctx.map or last
    local present = document.member(holder.node, key)
    if present and self.id_of[present] and not self.removed[present] then
      error(("%s has its one place; remove that too"):format(self.id_of[present]), 0)
    end
  end
  document.append(holder.node, assert(key, "the store has keys, and this object has none"), node)
end

---Creates or updates.
---@param record mapledger.Record
function Editor:put(record)
  local groups, key = ids.split(record.localId)
  local parsed, entry = self:open(groups, key), self.by_id[record.localId]
  local extra = record.extra or {}
  if not extra.text and record.properties.file_content then
    parsed.content, parsed.is_whole = record.properties.file_content, true
    return
  end
  local node = objects.to_node(self.store, record, self.ctx.map, entry and entry.node)
  self.id_of[node] = record.localId
  if #self.store.objects == 0 then
    parsed.root, parsed.is_whole, parsed.packing, parsed.tail = node, false, extra.packing, extra.tail or ""
  elseif entry then
    entry.holder.node.items[entry.index] = node
  else
    self:add(self:holder(parsed, groups), key, node)
  end
end

---Makes again each file or cell that the Version has and the world has lost, with no objects in it.
function Editor:rebuild()
  for name in pairs(self.ctx.layout) do
    local groups, key = self.source.groups_in(name)
    if groups then self:open(groups, key) end
  end
end

---Takes out a group that the steps have emptied, and the groups around it that hold nothing else.
---@param holder stores.Holder
local function prune(holder)
  if holder.parent and #holder.node.items == 0 and (holder.step == "{kind}" or holder.step == "{map}") then
    document.remove(holder.parent.node, { [holder.node] = true }, true)
    prune(holder.parent)
  end
end

---Takes the removed objects out, and gives the rest the recorded order and groups.
---@param parsed stores.Contents
---@param orders? table<string, stores.Order>
function Editor:settle(parsed, orders)
  local store, steps = self.store, self.store.objects
  for name in pairs(orders or {}) do
    -- A group that was empty is made again, unless it hangs on an entry that is gone.
    pcall(self.holder, self, parsed, (ids.split(name)))
  end
  for _, holder in ipairs(selector.holders(steps, parsed.root, parsed.groups, self.ctx.map)) do
    local recorded, count = (orders or {})[ids.prefix(holder.groups)], #holder.node.items
    document.remove(holder.node, self.removed, steps[#steps] ~= "*")
    if recorded then
      order.restore(store, holder.node, self.id_of, recorded)
    elseif orders and count > #holder.node.items then
      prune(holder)
    end
  end
end

---@param parsed stores.Contents
function Editor:save_one(parsed)
  local layout = self.ctx.layout[parsed.name] ---@type stores.Layout?
  if parsed.root and #self.store.objects > 0 then
    -- A migration brings another map's layout.
    self:settle(parsed, layout and layout.map == self.ctx.map:lower() and layout.orders or nil)
  end
  local is_empty = not parsed.is_whole and (not parsed.root or document.is_hollow(parsed.root))
  if is_empty and not self.source.is_shared then
    -- The Version had no such file, or one with nothing in it, in one of the many ways to write that.
    if not layout and self.source.remove then return self.source.remove(self.ctx, parsed) end
    if layout and (not parsed.root or next(layout.orders) == nil and not layout.skeleton:find("[%w]")) then
      parsed.root, parsed.tail, parsed.packing = nil, layout.skeleton, layout.packing
    end
  end
  self.source.write(self.ctx, parsed, contents.render(self.store, parsed))
end

function Editor:save()
  for _, parsed in pairs(self.by_name) do
    if self.touched[parsed] then self:save_one(parsed) end
  end
end

return Editor
