-- The adapter for objects that lie inside files, or inside a cell for each map.

local Editor = require("stores.editor")
local contents = require("stores.contents")
local objects = require("stores.objects")
local selector = require("stores.selector")
local transform = require("stores.transform")
local document = require("stores.document")

---Where the documents are.
---@class stores.Source
---@field is_shared boolean Whether one document holds all maps.
---@field read fun(ctx: mapledger.Context, map: string): stores.Saved[], string? Or none, and what is missing.
---@field locate fun(ctx: mapledger.Context, groups: string[], key: string?): stores.Saved Where such an object goes.
---@field groups_in fun(name: string): string[]?, string? The groups and the key in a document's name.
---@field write fun(ctx: mapledger.Context, saved: stores.Saved, content: string)
---@field remove? fun(ctx: mapledger.Context, saved: stores.Saved)
---@field maps fun(ctx: mapledger.Context): string[] Names that may be maps.
---@field keep_layout? fun(ctx: mapledger.Context)
---@field rebuild? fun(ctx: mapledger.Context)

---@class stores.Reading
---@field contents stores.Contents[]
---@field entries stores.DocumentEntry[]
---@field id_of table<stores.Node, string>
---@field missing? string

---@type fun(ctx: mapledger.Context, store: stores.Store, source: stores.Source, map: string): stores.Reading
local function read(ctx, store, source, map)
  local found, missing = source.read(ctx, map)
  local reading = { contents = {}, entries = {}, id_of = {}, missing = missing }
  for _, saved in ipairs(found) do
    local parsed = contents.parse(store, saved)
    -- Kept whole, it would be one object on every map.
    if parsed.problem and source.is_shared then
      if not ctx.recover then error(parsed.shown .. ": " .. parsed.problem, 0) end
    else
      table.insert(reading.contents, parsed)
      contents.add_entries(store, parsed, map, reading.entries)
    end
    ctx.pause()
  end
  objects.describe(ctx, store, reading.entries)
  for _, entry in ipairs(reading.entries) do reading.id_of[entry.node] = entry.record.localId end
  return reading
end

---@type fun(ctx: mapledger.Context, store: stores.Store, source: stores.Source)
local function capture(ctx, store, source)
  local reading = read(ctx, store, source, ctx.map)
  if reading.missing then ctx.nothing_saved(reading.missing) end
  if source.keep_layout then source.keep_layout(ctx) end
  for _, parsed in ipairs(reading.contents) do
    if parsed.problem then ctx.nothing_saved("the JSON in " .. parsed.shown) end
    if parsed.is_whole then ctx.emit(contents.whole_record(parsed)) end
    ctx.keep_layout(parsed.name, contents.layout(store, parsed, ctx.map, reading.id_of))
  end
  for _, entry in ipairs(reading.entries) do ctx.emit(entry.record) end
end

---The maps that a shared document names, as keys or in its objects.
---@type fun(ctx: mapledger.Context, store: stores.Store, source: stores.Source): string[]
local function maps_inside(ctx, store, source)
  local maps, entries = {}, {}
  for _, saved in ipairs((source.read(ctx, ""))) do
    local parsed = contents.parse(store, saved)
    contents.add_entries(store, parsed, nil, entries)
    for _, holder in ipairs(selector.holders(store.objects, parsed.root, {})) do maps[#maps + 1] = holder.map end
  end
  for _, entry in ipairs(entries) do
    local is_key = store.objects[#store.objects] == "{map}"
    maps[#maps + 1] = is_key and entry.holder.node.keys[entry.index] or selector.map_of(entry.node, store.map)
  end
  return maps
end

---A file such as `lamps/config.txt` fits `lamps/{map}.txt` too. So it must have placed objects, or else have none and
---be named like a map, in a folder that is the store's own.
---@type fun(ctx: mapledger.Context, store: stores.Store, source: stores.Source, name: string): boolean
local function is_map(ctx, store, source, name)
  if store.format == "whole" or not source.remove then return true end
  local entries = read(ctx, store, source, name).entries
  if #entries == 0 then return name:find("^%a%a%a?%a?_") ~= nil and not store.path:find("^data/{map}[^/_]*$") end
  for _, entry in ipairs(entries) do
    local data = document.value(entry.node)
    if not store.pos or transform.read(store, type(data) == "table" and data or { value = data }, "pos") then
      return true
    end
  end
  return false
end

---@type fun(store: stores.Store, source: stores.Source): mapledger.Adapter
return function(store, source)
  local adapter = store.adapter

  function adapter.capture(ctx) capture(ctx, store, source) end
  function adapter.place(_, record, how) return objects.place(store, record, how) end

  function adapter.maps(ctx)
    if source.is_shared then return maps_inside(ctx, store, source) end
    local maps = {}
    for _, name in ipairs(source.maps(ctx)) do maps[#maps + 1] = is_map(ctx, store, source, name) and name or nil end
    return maps
  end

  -- Another store may write to the same file, so this one reads, edits and saves it in one go.
  local function queue(method)
    return function(ctx, record) table.insert(ctx.state, { method = method, record = record }) end
  end
  adapter.create, adapter.update = queue(Editor.put), queue(Editor.put)
  adapter.remove, adapter.rebuild = queue(Editor.remove), queue(Editor.rebuild)

  function adapter.finish(ctx)
    if source.rebuild then source.rebuild(ctx) end
    local editor = Editor.new(ctx, store, source, read(ctx, store, source, ctx.map))
    for _, step in ipairs(ctx.state) do step.method(editor, step.record) end
    editor:save()
  end

  return adapter
end
