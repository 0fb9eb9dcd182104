-- PermaProps: the rows of this map in sv.db's `permaprops` table. In a running game, their entities too.
--
-- The localId is the row's id. `Pos` and `Angle` are the transform, and every other key is a property.

local PAGE_ROWS = 200
local MAX_EDICTS = 8000
-- A record holds little more, and a row that it cannot hold must not block the capture.
local MAX_DEPTH = 60
local ON_THIS_MAP = "map = ? COLLATE NOCASE"
local SCHEMA = "CREATE TABLE IF NOT EXISTS permaprops"
  .. "(id INTEGER NOT NULL, map TEXT NOT NULL, content TEXT NOT NULL, PRIMARY KEY(id))"

-- PermaProps stores a frozen prop as either class, depending on whether it was added or updated.
local PROP_CLASSES = { prop_physics = true, prop_dynamic = true }

---@type fun(ctx: mapledger.Context): boolean
local function has_table(ctx)
  return #ctx.sql("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = 'permaprops' COLLATE NOCASE") > 0
end

---@type fun(text: any, pattern: string): number[]?
local function parse_triple(text, pattern)
  if text == nil then return nil end
  local triple = { text:match(pattern) }
  for axis = 1, 3 do
    triple[axis] = tonumber(triple[axis])
    assert(math.abs(triple[axis]) < math.huge)
  end
  return triple
end

---Four decimals, as the game writes, unless that would lose some. A running game's vectors have no more.
---@type fun(ctx: mapledger.Context, number: number): string
local function number_text(ctx, number)
  for decimals = 4, 17 do
    local text = ("%." .. decimals .. "f"):format(number)
    local is_enough = tonumber(text) == number or decimals == 4 and math.abs(tonumber(text) - number) < 1e-11
    if is_enough or ctx.live then return (text:gsub("%.?0*$", "")) end
  end
  return "0"
end

---@type fun(ctx: mapledger.Context, format: string, a: number, b: number, c: number): string
local function triple_text(ctx, format, a, b, c)
  return format:format(number_text(ctx, a), number_text(ctx, b), number_text(ctx, c))
end

---Swaps values throughout a table. A record cannot hold JSON's null, so it travels as a marker.
---@type fun(t: table, swap: (fun(value: table): any), depth: integer)
local function replace(t, swap, depth)
  assert(depth <= MAX_DEPTH, "the content is nested too deep")
  for key, value in pairs(t) do
    local other = type(value) == "table" and swap(value)
    if other then
      t[key] = other
    elseif type(value) == "table" then
      replace(value, swap, depth + 1)
    end
  end
end

---@type fun(value: table): table|false
local function mark_null(value)
  return getmetatable(value) == "json.null" and { ["$null"] = true }
end

---@type fun(data: table): string?
local function label(data)
  local lines = type(data.Other) == "table" and data.Other.Lines
  local text = type(lines) == "table" and type(lines[1]) == "table" and lines[1].text or data.Name
  if type(text) == "string" and text ~= "" then return text end
  return type(data.Model) == "string" and (data.Model:match("^.*/(.*)%.mdl$") or data.Model) or nil
end

---Raises if the row is corrupt.
---@type fun(ctx: mapledger.Context, row: table): mapledger.NewRecord
local function parse(ctx, row)
  local data = ctx.json.decode(row.content)
  local class = data.Class
  assert(type(class) == "string" and class:find("^[%w%p ]+$") and class ~= "unreadable")
  local pos = parse_triple(data.Pos, "^%[(%S+) (%S+) (%S+)%]$")
  local ang = parse_triple(data.Angle, "^{(%S+) (%S+) (%S+)}$")
  data.Class, data.Pos, data.Angle = nil, nil, nil
  replace(data, mark_null, 1)
  return {
    localId = row.id,
    type = PROP_CLASSES[class] and "prop_physics" or class,
    label = label(data),
    transform = { pos = pos, ang = ang },
    properties = data,
    extra = { Class = class, map = row.map },
  }
end

---@type fun(ctx: mapledger.Context, row: table): mapledger.NewRecord
local function to_record(ctx, row)
  local readable, record = pcall(parse, ctx, row)
  if readable then return record end
  return { localId = row.id, type = "unreadable", properties = { content = row.content }, extra = { map = row.map } }
end

---@type fun(ctx: mapledger.Context, record: mapledger.Record): string
local function to_content(ctx, record)
  local data, transform = record.properties, record.transform or {}
  if record.type == "unreadable" then return data.content or "" end
  replace(data, function(value) return value["$null"] == true and ctx.json.null end, 1)
  local stored, pos, ang = (record.extra or {}).Class, transform.pos, transform.ang
  data.Class = record.type == "prop_physics" and PROP_CLASSES[stored] and stored or record.type
  data.Pos = pos and triple_text(ctx, "[%s %s %s]", pos.x, pos.y, pos.z)
  data.Angle = ang and triple_text(ctx, "{%s %s %s}", ang.p, ang.y, ang.r)
  return ctx.json.encode(data)
end

---PermaProps loads only the rows whose map is spelt exactly as the game's. On saved data, its rows show how.
---@type fun(ctx: mapledger.Context, record: mapledger.Record): string
local function map_name(ctx, record)
  if ctx.live then return ctx.map end
  local recorded = (record.extra or {}).map
  if type(recorded) == "string" and recorded:lower() == ctx.map:lower() then return recorded end
  if not ctx.state.map then
    local newest = ctx.sql("SELECT map FROM permaprops WHERE " .. ON_THIS_MAP .. " ORDER BY id DESC LIMIT 1", ctx.map)
    ctx.state.map = newest[1] and newest[1].map or ctx.map
  end
  return ctx.state.map
end

---The recorded id, unless a row has it. One sequence serves all maps.
---@type fun(ctx: mapledger.Context, recorded: string): integer
local function free_id(ctx, recorded)
  local id = recorded:find("^%-?%d+$") and #recorded < 16 and tonumber(recorded)
  if id and #ctx.sql("SELECT 1 FROM permaprops WHERE id = ?", id) == 0 then return id end
  id = ctx.sql("SELECT coalesce(max(id), 0) + 1 AS id FROM permaprops")[1].id
  while ctx.planned(id) do id = id + 1 end
  return id
end

---Removal takes a tick, so the entity is disowned at once, and no row ever has two.
---@param id integer
local function despawn(id)
  for _, entity in ipairs(ents.GetAll()) do
    if IsValid(entity) and entity.PermaProps and tonumber(entity.PermaProps_ID) == id then
      entity.PermaProps_ID = nil
      entity:Remove()
    end
  end
end

---@type fun(ctx: mapledger.Context, id: integer, content: string)
local function respawn(ctx, id, content)
  despawn(id)
  if not (PermaProps and PermaProps.PPEntityFromTable) then
    return ctx.warn("PermaProps is not loaded, so the props show only after the next map load")
  end
  if ents.GetEdictCount() >= MAX_EDICTS then
    return ctx.warn("the server is near its entity limit, so some rows are saved but not spawned")
  end
  local data = util.JSONToTable(content)
  local worked, entity = pcall(PermaProps.PPEntityFromTable, data, id)
  if not (worked and entity) then ctx.warn(("row %d is saved, but PermaProps could not spawn it"):format(id)) end
end

---@type mapledger.Adapter
return {
  id = "permaprops",
  scope = "persistent",
  version = 1,

  capture = function(ctx)
    if not has_table(ctx) then return end
    local query = "SELECT id, map, content FROM permaprops WHERE id > ? AND " .. ON_THIS_MAP .. " ORDER BY id LIMIT ?"
    local last = -2 ^ 64
    repeat
      local rows = ctx.sql(query, last, ctx.map, PAGE_ROWS)
      for _, row in ipairs(rows) do
        last = row.id
        ctx.emit(to_record(ctx, row))
      end
    until #rows < PAGE_ROWS
  end,

  read = function(ctx, id)
    local query = "SELECT id, map, content FROM permaprops WHERE id = ? AND " .. ON_THIS_MAP
    local row = has_table(ctx) and ctx.sql(query, id, ctx.map)[1]
    return row and to_record(ctx, row) or nil
  end,

  create = function(ctx, record)
    ctx.state.has_table = ctx.state.has_table or ctx.sql(SCHEMA)
    local id, content = free_id(ctx, record.localId), to_content(ctx, record)
    ctx.sql("INSERT INTO permaprops (id, map, content) VALUES (?, ?, ?)", id, map_name(ctx, record), content)
    if ctx.live then respawn(ctx, id, content) end
    return id
  end,

  update = function(ctx, record)
    local content = to_content(ctx, record)
    ctx.sql("UPDATE permaprops SET content = ? WHERE id = ? AND " .. ON_THIS_MAP, content, record.localId, ctx.map)
    if ctx.live then respawn(ctx, tonumber(record.localId) --[[@as integer]], content) end
  end,

  remove = function(ctx, record)
    ctx.sql("DELETE FROM permaprops WHERE id = ? AND " .. ON_THIS_MAP, record.localId, ctx.map)
    if ctx.live then despawn(tonumber(record.localId) --[[@as integer]]) end
  end,
}
