-- The protection areas of Luanti's `areas` mod: its table in a running game, and areas.dat on saved data.
--
-- The localId is the area's id. areas.dat is JSON, or before August 2020 a Lua literal, which is parsed and never run.

local FILE = "areas.dat"
local MAX_DEPTH, MAX_ID = 32, 2 ^ 24
local ESCAPES = { a = "\a", b = "\b", f = "\f", n = "\n", r = "\r", t = "\t", v = "\v" }
local WORDS = { ["true"] = true, ["false"] = false }

---@class LiteralReader
---@field text string
---@field at integer
---@field shared table The values that the file stores once, as `_[n]`.

---@type fun(reader: LiteralReader, wanted: string)
local function fail(reader, wanted)
  local _, newlines = reader.text:sub(1, reader.at):gsub("\n", "")
  error(("%s, line %d, byte %d: expected %s"):format(FILE, newlines + 1, reader.at, wanted), 0)
end

---Passes over white space and `pattern`, if that comes next, and gives its capture.
---@type fun(reader: LiteralReader, pattern: string): string|boolean
local function accept(reader, pattern)
  reader.at = reader.text:match("^%s*()", reader.at)
  local _, last, capture = reader.text:find("^" .. pattern, reader.at)
  reader.at = last and last + 1 or reader.at
  return last ~= nil and (capture or true)
end

---@type fun(reader: LiteralReader, symbol: string)
local function expect(reader, symbol)
  if not accept(reader, "%" .. symbol) then fail(reader, symbol) end
end

---@type fun(reader: LiteralReader): string
local function read_string(reader)
  local parts, text = {}, reader.text
  while true do
    local stop = text:find('["\\]', reader.at) or fail(reader, "the end of the string") --[[@as integer]]
    parts[#parts + 1], reader.at = text:sub(reader.at, stop - 1), stop + 1
    if text:sub(stop, stop) == '"' then return table.concat(parts) end
    local digits = text:match("^%d%d?%d?", reader.at)
    local escape = digits or text:match("^\r\n", reader.at) or text:sub(reader.at, reader.at)
    if digits and tonumber(digits) > 255 then fail(reader, "a byte") end
    parts[#parts + 1] = digits and string.char(tonumber(digits) --[[@as integer]]) or ESCAPES[escape] or escape:sub(-1)
    reader.at = reader.at + #escape
  end
end

---@type fun(reader: LiteralReader, depth: integer): any
local function read_value(reader, depth)
  if depth > MAX_DEPTH then fail(reader, "less nesting") end
  if accept(reader, '"') then return read_string(reader) end
  local shared = accept(reader, "_%[(%d+)%]")
  if shared then return reader.shared[tonumber(shared)] or fail(reader, "a value that was defined") end
  if not accept(reader, "{") then
    local word = accept(reader, "([%w.+-]+)")
    if word == "nil" or WORDS[word] ~= nil then return WORDS[word] end
    local number = word and tonumber(word)
    return number and math.abs(number) < math.huge and number or fail(reader, "data")
  end
  local t, index = {}, 0
  while not accept(reader, "}") do
    local key = accept(reader, "([%a_][%w_]*)%s*=")
    if not key and accept(reader, "%[") then
      key = read_value(reader, depth + 1) or fail(reader, "a key")
      expect(reader, "]")
      expect(reader, "=")
    elseif not key then
      index = index + 1
      key = index --[[@as any]]
    end
    t[key] = read_value(reader, depth + 1)
    if not accept(reader, "[,;]") then
      expect(reader, "}")
      break
    end
  end
  return t
end

---Reads what `minetest.serialize` writes: perhaps some shared values, then `return` and a table.
---@type fun(text: string): any
local function parse_literal(text)
  local reader = { text = text, at = 1, shared = {} }
  accept(reader, "local%s+_%s*=%s*{%s*};?")
  while not accept(reader, "return") do
    local index = accept(reader, "_%[(%d+)%]%s*=") or fail(reader, "`return`")
    reader.shared[tonumber(index)] = read_value(reader, 1)
    accept(reader, ";")
  end
  local value = read_value(reader, 0)
  if not accept(reader, "$") then fail(reader, "the end") end
  return value
end

---@type fun(value: any): string
local function literal(value)
  if type(value) == "string" then return ("%q"):format(value) end
  if type(value) == "number" then return ("%.17g"):format(value) end
  if type(value) ~= "table" then return tostring(value) end
  local entries = {}
  for key, member in pairs(value) do entries[#entries + 1] = ("[%s] = %s"):format(literal(key), literal(member)) end
  table.sort(entries)
  return "{" .. table.concat(entries, ", ") .. "}"
end

---The areas by id. On saved data they are read once for each capture or apply.
---@type fun(ctx: mapledger.Context): table<integer, table>
local function load(ctx)
  if ctx.live then return areas.areas end
  if ctx.state.areas then return ctx.state.areas end
  local text = ctx.recover and "[]" or ctx.files.read(FILE) or error(FILE .. " does not exist", 0)
  text = text:gsub("^\239\187\191", "")
  ctx.state.is_literal = text:find("^%s*return") or text:find("^%s*local")
  local stored = (ctx.state.is_literal and parse_literal or ctx.json.decode)(text)
  assert(type(stored) == "table", FILE .. " holds no list of areas")
  local found = {}
  for id, area in pairs(stored) do
    assert(type(id) == "number" and type(area) == "table", FILE .. " holds something that is no area")
    found[id] = area ~= ctx.json.null and area or nil
  end
  ctx.state.areas = found
  return found
end

---@type fun(corner: any): boolean
local function is_corner(corner)
  return type(corner) == "table" and isnumber(corner.x) and isnumber(corner.y) and isnumber(corner.z)
end

---@type fun(ctx: mapledger.Context, id: integer, area: table?)
local function store(ctx, id, area)
  local all, existed = load(ctx), ctx.state.existed or {}
  if existed[id] == nil then existed[id] = all[id] ~= nil end
  all[id], ctx.state.existed = area, existed
end

---As it was before this apply's own steps, so that writing a parent is no change to its children.
---@type fun(ctx: mapledger.Context, id: any): boolean
local function exists(ctx, id)
  local existed = ctx.state.existed and ctx.state.existed[id]
  return existed or existed == nil and load(ctx)[id] ~= nil
end

---@type fun(ctx: mapledger.Context, id: integer): mapledger.NewRecord
local function to_record(ctx, id)
  local area, properties = load(ctx)[id], {}
  for key, value in pairs(area) do properties[key] = value end
  if not (is_corner(area.pos1) and is_corner(area.pos2)) then
    return { localId = id, type = "unreadable", properties = properties }
  end
  -- Corners come in any order, and are kept as they are.
  local a, b = Vector(area.pos1.x, area.pos1.y, area.pos1.z), Vector(area.pos2.x, area.pos2.y, area.pos2.z)
  -- A parent that is gone stays a plain property, so that it neither fails the capture nor is lost.
  local parent = area.parent ~= id and exists(ctx, area.parent) and area.parent or nil
  properties.pos1, properties.pos2, properties.parent = a, b, not parent and area.parent or nil
  return {
    localId = id,
    type = "area",
    label = type(area.name) == "string" and area.name or nil,
    parent = parent,
    transform = { pos = (a + b) / 2 },
    bounds = {
      min = { math.min(a.x, b.x), math.min(a.y, b.y), math.min(a.z, b.z) },
      max = { math.max(a.x, b.x), math.max(a.y, b.y), math.max(a.z, b.z) },
    },
    properties = properties,
  }
end

---@type fun(ctx: mapledger.Context, record: mapledger.Record)
local function put(ctx, record)
  local area, id = record.properties, tonumber(record.localId)
  assert(id and id % 1 == 0 and id >= 1 and id <= MAX_ID, "an area's id is a whole number from 1")
  for key, value in pairs(area) do
    if isvector(value) then area[key] = { x = value.x, y = value.y, z = value.z } end
  end
  area.parent = tonumber(record.parent) or area.parent
  store(ctx, id --[[@as integer]], area)
end

---@type mapledger.Adapter
return {
  id = "luanti_areas",
  scope = "persistent",
  version = 1,

  ready = function(ctx)
    local mod = rawget(_G, "areas")
    return not ctx.live or type(mod) == "table" and type(mod.areas) == "table", "the areas mod is not loaded"
  end,

  capture = function(ctx)
    local all = load(ctx)
    -- Players may add or remove areas while `emit` pauses.
    for _, id in ipairs(table.GetKeys(all)) do
      if all[id] then ctx.emit(to_record(ctx, id)) end
    end
  end,

  read = function(ctx, id)
    local number = tonumber(id)
    return load(ctx)[number] and to_record(ctx, number --[[@as integer]])
  end,

  create = put,
  update = put,
  remove = function(ctx, record) store(ctx, tonumber(record.localId) --[[@as integer]], nil) end,

  finish = function(ctx)
    if ctx.live then
      areas:populateStore()
      areas:save()
      return
    end
    local all, list = load(ctx), {}
    for id = 1, ctx.state.is_literal and 0 or table.maxn(all) do list[id] = all[id] or ctx.json.null end
    ctx.files.write(FILE, ctx.state.is_literal and "return " .. literal(all) or ctx.json.encode(list))
  end,

  place = function(_, record, how)
    if how.yaw % 360 ~= 0 then return false, "areas cannot be turned" end
    local area = record.properties
    local shift = record.transform.pos - (area.pos1 + area.pos2) / 2
    local whole = Vector(math.Round(shift.x), math.Round(shift.y), math.Round(shift.z))
    if how.offset and whole ~= how.offset then return false, "areas move by whole nodes" end
    area.pos1, area.pos2 = area.pos1 + whole, area.pos2 + whole
    record.transform.pos = (area.pos1 + area.pos2) / 2
    return record
  end,
}
