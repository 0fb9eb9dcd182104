-- From a saved object to its record, and back. The record's `extra.text` is the object as it was spelt.

local document = require("stores.document")
local helpers = require("shared.helpers")
local ids = require("stores.ids")
local paths = require("stores.paths")
local transform = require("stores.transform")

local LABEL_KEYS = { "name", "Name", "title", "Title", "text", "class", "Class", "model", "Model" }

---One saved object.
---@class stores.Entry
---@field node stores.Node
---@field groups string[] What the {kind}s on the way to it are.
---@field key? string What its {id} is.
---@field extra? table<string, any> What its source needs to write it again.
---@field record? mapledger.NewRecord Set by `objects.describe`.

local objects = {}

---Properties have names, so a tuple's are "1", "2", and a bare value's is "value".
---@type fun(node: stores.Node): table<string, any>
local function data_of(node)
  if node.text then return { value = node.value } end
  local data = {}
  for key, value in pairs(document.value(node)) do data[tostring(key)] = value end
  return data
end

---@type fun(record: mapledger.Record): stores.Node
local function recorded_node(record)
  return (document.parse((record.extra or {}).text or "{}"))
end

---@type fun(data: table, path: stores.Path?): string|number?
local function take_name(data, path)
  local value = path and paths.get(data, path)
  if not path or type(value) ~= "string" and type(value) ~= "number" then return nil end
  paths.set(data, path, nil)
  return value
end

---@type fun(data: table): string?
local function label_of(data)
  for _, key in ipairs(LABEL_KEYS) do
    if type(data[key]) == "string" and data[key] ~= "" then return data[key] end
  end
  return nil
end

---@type fun(store: stores.Store, data: table): number[]?, number[]?
local function take_transform(store, data)
  local pos, ang = transform.read(store, data, "pos"), transform.read(store, data, "ang")
  for _, key in ipairs(pos and store.pos or {}) do paths.set(data, key, nil) end
  for _, key in ipairs(ang and store.ang or {}) do paths.set(data, key, nil) end
  return pos, ang
end

---@type fun(store: stores.Store, entry: stores.Entry): mapledger.NewRecord
local function to_record(store, entry)
  local data, prefix = data_of(entry.node), ids.prefix(entry.groups)
  local pos, ang = take_transform(store, data)
  local key = entry.key or take_name(data, store.key)
  -- Under a stored key, another class is a change like any other.
  local class = not key and take_name(data, store.kind)
  take_name(data, store.map)
  for _, path in ipairs(paths.matches(data, store.state)) do paths.set(data, path, nil) end

  local own = key and ids.escape(key)
    or (class and ids.escape(class) or "") .. (pos and ids.place(pos) or ids.hash(data))
  local kind = class and ids.escape(class) or prefix ~= "" and prefix:sub(1, -2) or store.id
  local extra = entry.extra or {}
  extra.text = document.render(entry.node)
  -- With other values it would have another id, as with twins.
  extra.mapledger_whole = not key and not pos and prefix .. own or nil
  return {
    localId = prefix .. own, type = kind == "unreadable" and store.id or kind, label = label_of(data),
    transform = { pos = pos, ang = ang }, properties = data, extra = extra,
  }
end

---Twins are numbered in the order of their content. Since one cannot go without renumbering another, they go together.
---@type fun(id: string, twins: mapledger.NewRecord[])
local function number_twins(id, twins)
  local contents, saved_order = {}, {}
  for index, record in ipairs(twins) do
    contents[record], saved_order[record] = ids.canonical({ record.transform, record.properties }), index
  end
  table.sort(twins, function(a, b)
    if contents[a] ~= contents[b] then return contents[a] < contents[b] end
    return saved_order[a] < saved_order[b]
  end)
  for index, record in ipairs(twins) do
    record.localId, record.extra.mapledger_whole = index == 1 and id or id .. "#" .. index, id
  end
end

---Gives each entry its record.
---@type fun(ctx: mapledger.Context, store: stores.Store, entries: stores.Entry[])
function objects.describe(ctx, store, entries)
  local by_id = {} ---@type table<string, mapledger.NewRecord[]>
  for _, entry in ipairs(entries) do
    local record = to_record(store, entry)
    entry.record, by_id[record.localId] = record, by_id[record.localId] or {}
    table.insert(by_id[record.localId], record)
    ctx.pause()
  end
  for id, records in pairs(by_id) do
    if #records > 1 then number_twins(id, records) end
  end
end

---@type fun(half: any, is_angle: boolean?): number[]?
local function numbers_of(half, is_angle)
  return half and (is_angle and { half.p, half.y, half.r } or { half.x, half.y, half.z })
end

---State is copied only into tables that are there, so the stock of an item that has gone does not bring it back.
---@type fun(store: stores.Store, data: table, source: table)
local function copy_state(store, data, source)
  for _, path in ipairs(paths.matches(source, store.state)) do
    if type(paths.get(data, { unpack(path, 1, #path - 1) })) == "table" then
      paths.set(data, path, paths.get(source, path))
    end
  end
end

---The object to save on `map`. It keeps the state of the `current` one that it replaces.
---@type fun(store: stores.Store, record: mapledger.Record, map: string, current: stores.Node?): stores.Node
function objects.to_node(store, record, map, current)
  local node = recorded_node(record)
  local original, data = data_of(node), assert(helpers.table.Copy(record.properties))
  local _, key = ids.split(record.localId)
  copy_state(store, data, original)
  if current then copy_state(store, data, data_of(current)) end
  if store.kind and paths.get(data, store.kind) == nil and not key then
    paths.set(data, store.kind, paths.get(original, store.kind))
  end
  if store.key and key then
    local old = paths.get(original, store.key)
    paths.set(data, store.key, type(old) == "number" and tonumber(key) or key)
  end
  if store.map then
    local old = paths.get(original, store.map)
    paths.set(data, store.map, type(old) == "string" and old:lower() == map:lower() and old or map)
  end
  local halves = record.transform or {}
  if halves.pos and store.pos then transform.write(store, data, original, "pos", assert(numbers_of(halves.pos))) end
  if halves.ang and store.ang then
    transform.write(store, data, original, "ang", assert(numbers_of(halves.ang, true)))
  end
  if node.text and next(data, next(data)) == nil and data.value ~= nil then
    return document.patched(node, data.value)
  end
  return document.patched(node, data)
end

---The adapter's `place`: moves each declared position, and gives an object that is known by its place its new id.
---@type fun(store: stores.Store, record: mapledger.Record, how: mapledger.Placement): table|false, string?
function objects.place(store, record, how)
  local original = data_of(recorded_node(record))
  local from, moved = transform.read(store, original, "pos"), assert(numbers_of(record.transform.pos))
  if not from then return false, "the store declares no position for it" end
  transform.move_others(store, record.properties, from, moved, how.yaw)

  local to, ang = transform.rounded(store, original, "pos", moved), numbers_of(record.transform.ang, true)
  if ang and how.yaw % 360 ~= 0 then ang = transform.rounded(store, original, "ang", ang) end
  local id = record.localId:gsub("@[^#/]*", ids.place(to))
  record.localId, record.transform = id, { pos = to, ang = ang } --[[@as any]]
  return record
end

return objects
