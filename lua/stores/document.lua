-- JSON that keeps its own spelling: the order of keys, the digits of numbers, the escapes and the indentation.
--
-- Only what is changed is spelt anew, so a file comes back as its addon wrote it.

local json = require("shared.json")
local text = require("shared.json_text")

local MAX_DEPTH = 60
local QUOTE, COMMA, COLON = 34, 44, 58
local OPEN_ARRAY, CLOSE_ARRAY, OPEN_OBJECT, CLOSE_OBJECT = 91, 93, 123, 125

---A plain value has `text`, and an array or an object has `keys` and `items`.
---@class stores.Node
---@field text? string
---@field value? string|number|boolean Nil for null. A number that Lua would round is its digits.
---@field keys? string[] Those of an array are "1" to "n".
---@field items? stores.Node[]
---@field is_array? boolean
---@field spelt_keys? table<string, string> Those with an escape in them, as they were written.
---@field lead? string The space before each member.
---@field colon? string
---@field trail? string The space before the closing bracket.

local document = {}

document.NULL = { text = "null" }

local read_node

---@type fun(source: string, at: integer, node: stores.Node): string, integer
local function read_key(source, at, node)
  if source:byte(at) ~= QUOTE then text.unexpected(source, at, "a key in double quotes") end
  local key, after = text.read_string(source, at)
  if after - at ~= #key + 2 then
    node.spelt_keys = node.spelt_keys or {}
    node.spelt_keys[key] = source:sub(at, after - 1)
  end
  local colon, byte = text.skip_space(source, after)
  if byte ~= COLON then text.unexpected(source, colon, "a colon") end
  local value = text.skip_space(source, colon + 1)
  node.colon = node.colon or source:sub(after, value - 1)
  return key, value
end

---@type fun(source: string, start: integer, is_array: boolean, depth: integer): stores.Node, integer
local function read_container(source, start, is_array, depth)
  if depth > MAX_DEPTH then text.fail(source, start, "nested more than " .. MAX_DEPTH .. " deep") end
  local keys, items, closer = {}, {}, is_array and CLOSE_ARRAY or CLOSE_OBJECT
  local at, byte = text.skip_space(source, start + 1)
  local node = { keys = keys, items = items, is_array = is_array }
  if byte == closer then return node, at + 1 end
  node.lead = source:sub(start + 1, at - 1)
  while true do
    local index = #items + 1
    if is_array then keys[index] = tostring(index) else keys[index], at = read_key(source, at, node) end
    local item, after = read_node(source, at, depth + 1)
    items[index] = item
    at, byte = text.skip_space(source, after)
    if byte == closer then
      node.trail = source:sub(after, at - 1)
      return node, at + 1
    end
    if byte ~= COMMA then text.unexpected(source, at, "a comma or a closing bracket") end
    at = text.skip_space(source, at + 1)
  end
end

---@type fun(source: string, at: integer, depth: integer): stores.Node, integer
function read_node(source, at, depth)
  local byte = source:byte(at)
  if byte == OPEN_ARRAY or byte == OPEN_OBJECT then return read_container(source, at, byte == OPEN_ARRAY, depth) end
  local value, after = text.read_plain(source, at)
  local spelt = source:sub(at, after - 1)
  if type(value) == "number" and text.loses_digits(spelt, value) then value = spelt end
  return { text = spelt, value = value }, after
end

---Raises for text that is no JSON.
---@param source string
---@return stores.Node node
---@return string tail The space after it.
function document.parse(source)
  source = text.to_utf8(source)
  local node, after = read_node(source, (text.skip_space(source, 1)), 1)
  local last = text.skip_space(source, after)
  if last <= #source then text.unexpected(source, last, "the end") end
  return node, source:sub(after)
end

---@type fun(node: stores.Node, omitted: table<stores.Node, true>?): string
function document.render(node, omitted)
  if node.text then return node.text end
  local members = {}
  for index, item in ipairs(node.items) do
    if not (omitted and omitted[item]) then
      local key = node.keys[index]
      local name = node.is_array and "" or ((node.spelt_keys or {})[key] or json.encode(key)) .. (node.colon or ":")
      members[#members + 1] = (node.lead or "") .. name .. document.render(item, omitted)
    end
  end
  local inside = #members > 0 and table.concat(members, ",") .. (node.trail or "") or ""
  return node.is_array and "[" .. inside .. "]" or "{" .. inside .. "}"
end

---@type fun(is_array: boolean): stores.Node
function document.container(is_array)
  return { keys = {}, items = {}, is_array = is_array }
end

---A number keeps the `.0` of the one that it replaces.
---@type fun(value: string|number|boolean, replaced: stores.Node?): stores.Node
function document.plain(value, replaced)
  local has_points = replaced and type(replaced.value) == "number" and replaced.text:find(".", 1, true) ~= nil
  return { text = json.format(value, { has_points = has_points }), value = value }
end

---The member under a key, and its index. Of a key that is there twice, the games take the last.
---@type fun(node: stores.Node?, key: string): stores.Node?, integer?
function document.member(node, key)
  if not (node and node.keys) then return nil end
  for index = #node.keys, 1, -1 do
    if node.keys[index] == key then return node.items[index], index end
  end
  return nil
end

---Adds a member. An array that this leaves with other keys than 1 to n is an object.
---@type fun(node: stores.Node, key: string, item: stores.Node)
function document.append(node, key, item)
  local index = #node.items + 1
  node.keys[index], node.items[index] = key, item
  node.is_array = node.is_array and key == tostring(index)
end

---Takes members out. Those of an array close up, unless it `keeps_keys`.
---@type fun(node: stores.Node, removed: table<stores.Node, true>, keeps_keys: boolean?)
function document.remove(node, removed, keeps_keys)
  local keys, items, closes_up = node.keys or {}, node.items or {}, node.is_array and not keeps_keys
  node.keys, node.items = {}, {}
  for index, item in ipairs(items) do
    if not removed[item] then document.append(node, closes_up and tostring(#node.items + 1) or keys[index], item) end
  end
end

---As Lua data, in which null is absent.
---@type fun(node: stores.Node): any
function document.value(node)
  if node.text then return node.value end
  local data = {}
  for index, item in ipairs(node.items) do data[node.is_array and index or node.keys[index]] = document.value(item) end
  return data
end

---Whether there is nothing in it but brackets.
---@type fun(node: stores.Node): boolean
function document.is_hollow(node)
  for _, item in ipairs(node.items or {}) do
    if not document.is_hollow(item) then return false end
  end
  return node.items ~= nil
end

---@type fun(a: string, b: string): boolean
local function in_key_order(a, b)
  if #a ~= #b and a:find("^%d+$") and b:find("^%d+$") then return #a < #b end
  return a < b
end

---The keys of the node that comes of `members`, and whether it is an array.
---@type fun(node: stores.Node, members: table<string, any>): string[], boolean
local function keys_for(node, members)
  local keys, is_listed, new_keys, last, is_array = {}, {}, {}, 0, node.is_array == true
  for index, key in ipairs(node.keys) do
    if members[key] ~= nil or node.items[index].text == "null" then keys[#keys + 1], is_listed[key] = key, true end
  end
  for key in pairs(members) do
    if not is_listed[key] then new_keys[#new_keys + 1] = key end
  end
  table.sort(new_keys, in_key_order)
  for _, key in ipairs(new_keys) do keys[#keys + 1] = key end
  for _, key in ipairs(keys) do
    is_array = is_array and key:find("^[1-9]%d?%d?%d?%d?%d?$") ~= nil
    last = is_array and math.max(last, tonumber(key) --[[@as integer]]) or 0
  end
  if not is_array then return keys, false end
  for index = 1, last do keys[index] = tostring(index) end
  return keys, true
end

---A node that holds `wanted`, and is spelt as `node` is wherever the two agree.
---@type fun(node: stores.Node?, wanted: any): stores.Node
function document.patched(node, wanted)
  if wanted == nil then return document.NULL end
  if type(wanted) ~= "table" then return node and node.value == wanted and node or document.plain(wanted, node) end
  local old = node and node.keys and node or document.container(next(wanted) == nil or wanted[1] ~= nil)
  local members, old_items = {}, {}
  for key, member in pairs(wanted) do members[tostring(key)] = member end
  for index, key in ipairs(old.keys) do old_items[key] = old.items[index] end

  local new = { spelt_keys = old.spelt_keys, lead = old.lead, colon = old.colon, trail = old.trail, items = {} }
  new.keys, new.is_array = keys_for(old, members)
  for index, key in ipairs(new.keys) do new.items[index] = document.patched(old_items[key], members[key]) end
  return new
end

return document
