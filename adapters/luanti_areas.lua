-- The protection areas of Luanti's `areas` mod: its table in a running game, and areas.dat on saved data.
--
-- The localId is the area's id. areas.dat is JSON, or before August 2020 Lua source, which is parsed and never run.

local MAX_DEPTH, MAX_ID = 32, 2 ^ 24

---A copy that JSON can hold: with `nulls` put back, and the gaps in lists filled as the engine fills them.
---@type fun(value: any, nulls: table|boolean|nil, null: table): any
local function with_nulls(value, nulls, null)
  if type(value) ~= "table" then return value end
  local copy = {}
  nulls = type(nulls) == "table" and nulls or {}
  for key, below in pairs(nulls) do
    if below == true then copy[key] = null end
  end
  for key, member in pairs(value) do copy[key] = with_nulls(member, nulls[key], null) end
  local last = table.maxn(copy)
  assert(last <= MAX_ID, "an area has a list that is too long for JSON")
  for index = 1, last do
    if copy[index] == nil then copy[index] = null end
  end
  return copy
end

---@class AreaSource
---@field areas table<integer, table> By id.
---@field is_lua boolean Whether the file has the Lua form.
---@field nulls table<integer, table> For each area, where its JSON has `null`. The game reads that as absent.

---A copy that shares no table with another area and has no nulls, and a tree with `true` wherever one was.
---@type fun(t: table, null: table, depth: integer): table, table?
local function without_nulls(t, null, depth)
  assert(depth <= MAX_DEPTH, "an area contains itself, or is nested too deep")
  local copy, nulls = {}, {}
  for key, value in pairs(t) do
    if value == null then
      nulls[key] = true
    elseif type(value) == "table" then
      copy[key], nulls[key] = without_nulls(value, null, depth + 1)
    else
      copy[key] = value
    end
  end
  return copy, next(nulls) and nulls or nil
end

---Minetest 5.6.0 begins with a variable such as `r1`.
---@type fun(text: string): boolean
local function is_lua_text(text)
  return (text:find("^%s*return") or text:find("^%s*local") or text:find("^r%x+=")) ~= nil
end

---@type fun(ctx: mapledger.Context): AreaSource
local function read_saved(ctx)
  local file = ctx.options.file
  local content = ctx.files.read(file)
  local text = (content or ""):gsub("^\239\187\191", "")
  local source = { areas = {}, nulls = {}, is_lua = is_lua_text(text) }
  if ctx.recover then return source end
  if not content then error(file .. " does not exist", 0) end

  local stored, problem = (source.is_lua and core.deserialize or ctx.json.decode)(text)
  if problem then error(file .. ", " .. problem, 0) end
  assert(type(stored) == "table", file .. " holds no list of areas")
  for id, area in pairs(stored) do
    assert(type(id) == "number" and type(area) == "table", file .. " holds something that is no area")
    if area ~= ctx.json.null then source.areas[id], source.nulls[id] = without_nulls(area, ctx.json.null, 1) end
  end
  if not source.is_lua and next(source.areas) and not content:find("^%[") then
    ctx.warn(file .. " does not begin with `[`, so the mod reads it as no areas; remove what comes before that")
  end
  return source
end

---The form is noted here too, since a Version of the running game may have to replace a lost file.
---@type fun(): AreaSource
local function read_live()
  local file = areas.config and io.open(areas.config.filename, "rb")
  local start = file and file:read(16) or ""
  if file then file:close() end
  return { areas = areas.areas, nulls = {}, is_lua = is_lua_text(start) }
end

---Read once for each capture or apply.
---@type fun(ctx: mapledger.Context): AreaSource
local function load(ctx)
  ctx.state.source = ctx.state.source or ctx.live and read_live() or read_saved(ctx)
  return ctx.state.source
end

---The parents that can be a record's `parent`: those that exist, and do not lead back to their child.
---@type fun(all: table<integer, table>): table<integer, integer>
local function sound_parents(all)
  local parents, reached_from = {}, {}
  for id, area in pairs(all) do parents[id] = all[area.parent] and area.parent end
  for start in pairs(all) do
    local id = start
    while id and not reached_from[id] do
      reached_from[id] = start
      id = parents[id]
    end
    -- A climb that meets its own path has found a cycle.
    if id and reached_from[id] == start then
      while parents[id] do
        local parent = parents[id]
        parents[id] = nil
        id = parent
      end
    end
  end
  return parents
end

---As they were before this apply's own steps, so that writing a parent is no change to its children.
---@type fun(ctx: mapledger.Context): table<integer, integer>
local function parents(ctx)
  ctx.state.parents = ctx.state.parents or sound_parents(load(ctx).areas)
  return ctx.state.parents
end

---@type fun(area: table): boolean
local function has_corners(area)
  for _, name in ipairs({ "pos1", "pos2" }) do
    for _, axis in ipairs({ "x", "y", "z" }) do
      local value = type(area[name]) == "table" and area[name][axis]
      if not (type(value) == "number" and math.abs(value) < math.huge) then return false end
    end
  end
  return true
end

---@type fun(area: table): table
local function shallow_copy(area)
  local copy = {}
  for key, value in pairs(area) do copy[key] = value end
  return copy
end

---@type fun(ctx: mapledger.Context, id: integer, area: table): mapledger.NewRecord
local function to_record(ctx, id, area)
  local source = load(ctx)
  local properties = shallow_copy(area)
  local extra = { form = source.is_lua and "lua" or nil, nulls = source.nulls[id] }
  local record = { localId = id, type = "unreadable", properties = properties, extra = next(extra) and extra or nil }
  if not has_corners(area) then
    record.label = "its pos1 or pos2 is no position"
    return record
  end

  -- Any other parent stays a plain property, so that it neither fails the capture nor is lost.
  if area.parent == parents(ctx)[id] then
    record.parent = area.parent
    properties.parent = nil
  end
  -- Corners come in any order, and are kept as they are.
  local a = Vector(area.pos1.x, area.pos1.y, area.pos1.z)
  local b = Vector(area.pos2.x, area.pos2.y, area.pos2.z)
  properties.pos1 = a
  properties.pos2 = b
  record.type = "area"
  record.label = type(area.name) == "string" and area.name or nil
  record.transform = { pos = (a + b) / 2 }
  record.bounds = {
    min = { math.min(a.x, b.x), math.min(a.y, b.y), math.min(a.z, b.z) },
    max = { math.max(a.x, b.x), math.max(a.y, b.y), math.max(a.z, b.z) },
  }
  return record
end

---The game runs between two steps, and the mod crashes on an area that is in its table and not in its index.
---@type fun(id: integer, area: table?)
local function update_index(id, area)
  if not areas.store then return end
  if areas.store_ids[id] then areas.store:remove_area(areas.store_ids[id]) end
  areas.store_ids[id] = area and areas.store:insert_area(area.pos1, area.pos2, tostring(id))
  -- With no entry to be had, this has the mod do without its index.
  if area then areas:checkAreaStoreId(areas.store_ids[id]) end
end

---@type fun(ctx: mapledger.Context, record: mapledger.Record)
local function put(ctx, record)
  local id = tonumber(record.localId) --[[@as integer]]
  assert(id and id % 1 == 0 and id >= 1 and id <= MAX_ID, "an area's id is a whole number from 1")
  local area = record.properties
  for key, value in pairs(area) do
    if isvector(value) then area[key] = { x = value.x, y = value.y, z = value.z } end
  end
  area.parent = tonumber(record.parent) or area.parent
  if not has_corners(area) then
    assert(not ctx.live, "it has no corners, which would crash the mod")
    ctx.warn(("area %d has no corners, and the mod will not start until it has"):format(id))
  end

  local source = load(ctx)
  local extra = record.extra or {}
  if ctx.live then update_index(id, area) end
  source.areas[id] = area
  source.nulls[id] = extra.nulls
  -- A file that reads keeps its own form, which is the one that this server's mod is known to load.
  if ctx.recover and extra.form == "lua" then source.is_lua = true end
end

---@type mapledger.Adapter
return {
  id = "luanti_areas",
  description = "The protected areas of the areas mod",
  scope = "persistent",
  version = 1,
  -- A new area gets the lowest free id.
  reuses_ids = true,
  -- The file is in the world's folder, and differs on a server that sets `areas.filename`.
  options = { file = { type = "string", default = "areas.dat" } },

  ready = function(ctx)
    local mod = rawget(_G, "areas")
    return not ctx.live or type(mod) == "table" and type(mod.areas) == "table", "the areas mod is not loaded"
  end,

  capture = function(ctx)
    -- Players may add or remove areas while `emit` pauses, so parents and children are all read before it.
    local all = {}
    for id, area in pairs(load(ctx).areas) do all[id] = shallow_copy(area) end
    for id, area in pairs(all) do ctx.emit(to_record(ctx, id, area)) end
  end,

  read = function(ctx, localId)
    local id = tonumber(localId) --[[@as integer]]
    -- Now, since the first step may find no area to ask about, and then write one.
    parents(ctx)
    local area = load(ctx).areas[id]
    return area and to_record(ctx, id, area)
  end,

  create = put,
  update = put,

  remove = function(ctx, record)
    local id = tonumber(record.localId) --[[@as integer]]
    if ctx.live then update_index(id, nil) end
    load(ctx).areas[id] = nil
  end,

  finish = function(ctx)
    local source = load(ctx)
    if ctx.live then
      -- A mod that started with no file has built no index.
      if not areas.store then areas:populateStore() end
      areas:save()
    elseif source.is_lua then
      ctx.files.write(ctx.options.file, core.serialize(source.areas))
    else
      ctx.files.write(ctx.options.file, ctx.json.encode(with_nulls(source.areas, source.nulls, ctx.json.null)))
    end
  end,

  place = function(ctx, record, how)
    if how.yaw % 360 ~= 0 then return false, "areas cannot be turned" end
    local area = record.properties
    if load(ctx).areas[area.parent] then return false, "its parent is in a cycle, or is gone and its id is taken" end
    local shift = record.transform.pos - (area.pos1 + area.pos2) / 2
    local whole = Vector(math.Round(shift.x), math.Round(shift.y), math.Round(shift.z))
    if how.offset and whole ~= how.offset then return false, "areas move by whole nodes" end
    area.pos1, area.pos2 = area.pos1 + whole, area.pos2 + whole
    record.transform.pos = (area.pos1 + area.pos2) / 2
    return record
  end,
}
