-- One file or cell: parsing it, finding this map's objects in it, and what a Version must keep to write it again.

local document = require("stores.document")
local helpers = require("shared.helpers")
local ids = require("stores.ids")
local order = require("stores.order")
local packing = require("stores.packing")
local selector = require("stores.selector")

---As a source has found it.
---@class stores.Saved
---@field name string The same on every map.
---@field shown string What messages call it.
---@field groups string[]
---@field key? string
---@field content? string Nil if it is to be made.
---@field kept? table What the source needs to make it again.

---@class stores.Contents: stores.Saved
---@field root? stores.Node Nil if it is blank, or was not parsed.
---@field tail string
---@field packing? stores.Packing
---@field problem? string Why it does not parse.
---@field is_whole? boolean Whether it is kept as its bytes.

---@class stores.Layout
---@field map string
---@field skeleton string The content without any map's objects.
---@field packing? stores.Packing
---@field orders table<string, stores.Order> By the groups of each holder.
---@field kept? table

local contents = {}

---@type fun(store: stores.Store, text: string): stores.Node, string
local function parse_delimited(store, text)
  local line, tail = text:gsub("^\239\187\191", ""):match("^(.-)([\r\n]*)$")
  local root = document.container(true)
  for index, field in ipairs(helpers.string.Explode(store.separator, line)) do
    document.append(root, tostring(index), document.plain(field))
  end
  return root, tail
end

---@type fun(store: stores.Store, root: stores.Node): string
local function render_delimited(store, root)
  local fields = {}
  for index, item in ipairs(root.items) do
    fields[index] = tostring(item.value or "")
    if fields[index]:find(store.separator, 1, true) then error("a field cannot hold the separator", 0) end
  end
  return table.concat(fields, store.separator)
end

---@type fun(store: stores.Store, saved: stores.Saved): stores.Contents
function contents.parse(store, saved)
  local parsed = saved --[[@as stores.Contents]]
  parsed.tail, parsed.is_whole = "", store.format == "whole" and saved.content ~= nil
  if parsed.is_whole or not saved.content then return parsed end
  local text
  text, parsed.packing = packing.unpack(store, saved.content)
  if not text:gsub("^\239\187\191", ""):find("%S") then
    parsed.tail = text
  elseif store.format == "delimited" then
    parsed.root, parsed.tail = parse_delimited(store, text)
  else
    local is_json, root, tail = pcall(document.parse, text)
    if is_json and (root.keys or root.text == "null" or #store.objects == 0) then
      parsed.root, parsed.tail = root.text ~= "null" and root or nil, tail
    else
      parsed.is_whole, parsed.problem = true, is_json and "it is a plain value" or tostring(root)
    end
  end
  return parsed
end

---@type fun(store: stores.Store, parsed: stores.Contents): string
function contents.render(store, parsed)
  if parsed.is_whole then return parsed.content --[[@as string]] end
  local text = ""
  if parsed.root then
    text = store.format == "delimited" and render_delimited(store, parsed.root) or document.render(parsed.root)
  end
  return packing.pack(store, text .. parsed.tail, parsed.packing)
end

---@class stores.DocumentEntry: stores.Entry
---@field contents stores.Contents
---@field holder? stores.Holder Nil for an object that is a whole file.
---@field index? integer

---Adds this map's objects to `entries`.
---@type fun(store: stores.Store, parsed: stores.Contents, map: string?, entries: stores.DocumentEntry[])
function contents.add_entries(store, parsed, map, entries)
  local root, steps = parsed.root, store.objects
  if #steps == 0 and root and not document.is_hollow(root) then
    local own_map = selector.map_of(root, store.map)
    if not store.map or own_map and (not map or own_map:lower() == map:lower()) then
      local extra = { packing = parsed.packing, tail = parsed.tail ~= "" and parsed.tail or nil }
      local entry = { node = root, groups = parsed.groups, key = parsed.key, extra = extra, contents = parsed }
      entries[#entries + 1] = entry
    end
  end
  local is_keyed = steps[#steps] == "{id}" or steps[#steps] == "{kind}"
  for _, holder in ipairs(#steps > 0 and selector.holders(steps, root, parsed.groups, map) or {}) do
    for _, index in ipairs(selector.members(steps, store.map, holder, map)) do
      entries[#entries + 1] = {
        node = holder.node.items[index], groups = holder.groups, key = is_keyed and holder.node.keys[index] or nil,
        contents = parsed, holder = holder, index = index,
      }
    end
  end
end

---The record of a file that is kept as its bytes.
---@type fun(parsed: stores.Contents): mapledger.NewRecord
function contents.whole_record(parsed)
  return {
    localId = ids.prefix(parsed.groups) .. (parsed.key and ids.escape(parsed.key) or "@file"),
    type = parsed.problem and "unreadable" or "file",
    label = parsed.problem and parsed.shown .. ": " .. parsed.problem or parsed.shown,
    properties = { file_content = parsed.content },
  }
end

---Nil for a file that is nothing but its one object.
---@param store stores.Store
---@param parsed stores.Contents
---@param map string
---@param id_of table<stores.Node, string>
---@return stores.Layout?
function contents.layout(store, parsed, map, id_of)
  local root, steps = parsed.root, store.objects
  if parsed.is_whole or #steps == 0 and root and not document.is_hollow(root) then return nil end
  local omitted, orders = {}, {}
  if root and #steps > 0 then
    selector.mark_objects(steps, store.map, root, omitted)
    for _, other in ipairs(store.beside) do selector.mark_objects(other.objects, other.map, root, omitted) end
    for _, holder in ipairs(selector.holders(steps, root, parsed.groups, map)) do
      orders[ids.prefix(holder.groups)] = order.of(store, holder.node, id_of)
    end
  end
  local skeleton = (root and document.render(root, omitted) or "") .. parsed.tail
  return { map = map:lower(), skeleton = skeleton, packing = parsed.packing, orders = orders, kept = parsed.kept }
end

return contents
