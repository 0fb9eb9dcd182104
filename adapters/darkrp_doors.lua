-- DarkRP's doors on this map: for each `idx`, the union of its rows in the door, group and job tables.
--
-- The door row's columns are properties as they are stored, and NULL is absent. `group` and `jobs` are the rest.

-- luacheck: read globals RPExtraTeamDoors

local SCHEMAS = {
  darkrp_door = "(idx INTEGER NOT NULL, map VARCHAR(45) NOT NULL, title VARCHAR(25), isLocked BOOLEAN, "
    .. "isDisabled BOOLEAN NOT NULL DEFAULT FALSE, PRIMARY KEY(idx, map))",
  darkrp_doorgroups = "(idx INTEGER NOT NULL, map VARCHAR(45) NOT NULL, doorgroup VARCHAR(100) NOT NULL, "
    .. "PRIMARY KEY(idx, map))",
  darkrp_doorjobs = "(idx INTEGER NOT NULL, map VARCHAR(45) NOT NULL, job VARCHAR(255) NOT NULL, "
    .. "PRIMARY KEY(idx, map, job))",
}

---@type fun(ctx: mapledger.Context, name: string): boolean
local function exists(ctx, name)
  return #ctx.sql("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", name) > 0
end

---Before October 2018 the jobs were team numbers, in a table of another name.
---@type fun(ctx: mapledger.Context): string
local function jobs_table(ctx)
  return not exists(ctx, "darkrp_doorjobs") and exists(ctx, "darkrp_jobown") and "darkrp_jobown" or "darkrp_doorjobs"
end

---The doors of this map by idx, or only the one given.
---@type fun(ctx: mapledger.Context, idx: string?): table<any, mapledger.NewRecord>
local function doors(ctx, idx)
  local found = {}
  local function each_row(name, order, take)
    if not exists(ctx, name) then return end
    local query = ("SELECT * FROM %s WHERE map = ? AND idx = %s ORDER BY %s"):format(name, idx and "?" or "idx", order)
    for _, row in ipairs(ctx.sql(query, unpack({ ctx.map:lower(), idx }))) do
      found[row.idx] = found[row.idx] or { localId = row.idx, type = "door", properties = {} }
      take(found[row.idx].properties, row)
    end
  end
  each_row("darkrp_door", "idx", function(door, row)
    for column, cell in pairs(row) do door[column] = cell end
    door.idx, door.map = nil, nil
    -- A row of nothing but NULLs is still not the same as no row.
    door.blank = next(door) == nil or nil
  end)
  each_row("darkrp_doorgroups", "idx", function(door, row) door.group = row.doorgroup end)
  each_row(jobs_table(ctx), "job", function(door, row)
    door.jobs = door.jobs or {}
    table.insert(door.jobs, row.job)
  end)
  for _, door in pairs(found) do
    local name = door.properties.title ~= "" and door.properties.title or door.properties.group
    door.label = name and tostring(name)
  end
  return found
end

---@type fun(ctx: mapledger.Context, name: string, idx: string, cells: table<string, any>)
local function insert(ctx, name, idx, cells)
  if not exists(ctx, name) then ctx.sql("CREATE TABLE " .. name .. SCHEMAS[name]) end
  -- Every column is named, so that an absent one is NULL and not its default.
  local columns, values = {}, { idx, ctx.map:lower() }
  for _, column in ipairs(ctx.sql("PRAGMA table_info(" .. name .. ")")) do
    if column.name ~= "idx" and column.name ~= "map" then
      columns[#columns + 1] = '"' .. column.name:gsub('"', '""') .. '"'
      values[#columns + 2] = cells[column.name]
    end
  end
  local query = "INSERT INTO %s (idx, map, %s) VALUES (?, ?%s)"
  ctx.sql(query:format(name, table.concat(columns, ", "), (", ?"):rep(#columns)), unpack(values, 1, #columns + 2))
end

---@type fun(ctx: mapledger.Context, idx: string, door: table<string, any>)
local function write_rows(ctx, idx, door)
  local jobs = jobs_table(ctx)
  if door.jobs and (type(door.jobs[1]) == "number") ~= (jobs == "darkrp_jobown") then
    error("DarkRP's schema has changed since: one side has team numbers, the other job commands", 0)
  end
  for _, name in ipairs({ "darkrp_door", "darkrp_doorgroups", jobs }) do
    if exists(ctx, name) then ctx.sql("DELETE FROM " .. name .. " WHERE idx = ? AND map = ?", idx, ctx.map:lower()) end
  end
  for key in pairs(door) do
    if key ~= "group" and key ~= "jobs" then
      insert(ctx, "darkrp_door", idx, door)
      break
    end
  end
  if door.group then insert(ctx, "darkrp_doorgroups", idx, { doorgroup = door.group }) end
  for _, job in ipairs(door.jobs or {}) do insert(ctx, jobs, idx, { job = job }) end
end

---@type fun(job: string|integer): integer?
local function team_of(job)
  for number, team in pairs(RPExtraTeams or {}) do
    if team.command == job or number == job then return number end
  end
  return nil
end

---Changes the door itself, through DarkRP. Its own functions for saving would reset `isLocked`.
---@type fun(ctx: mapledger.Context, idx: string, door: table<string, any>, old: table<string, any>)
local function show(ctx, idx, door, old)
  local entity = ents.GetMapCreatedEntity(tonumber(idx))
  if not (DarkRP and IsValid(entity) and entity:isKeysOwnable()) then
    return ctx.warn(("door %s is saved but not in the game; it can show only after the next map load"):format(idx))
  end
  if door.title ~= old.title then entity:setKeysTitle(door.title ~= "" and door.title or nil) end
  if door.isDisabled ~= old.isDisabled then entity:setKeysNonOwnable(tonumber(door.isDisabled) == 1) end
  if door.group ~= old.group then
    local is_known = not door.group or RPExtraTeamDoors[door.group]
    entity:setDoorGroup(is_known and door.group or nil)
    if not is_known then ctx.warn(("there is no door group %s, so DarkRP will pass over it"):format(door.group)) end
  end
  if table.concat(door.jobs or {}, "\n") ~= table.concat(old.jobs or {}, "\n") then
    entity:removeAllKeysDoorTeams()
    for _, job in ipairs(door.jobs or {}) do
      local team = team_of(job)
      if team then
        entity:addKeysDoorTeam(team)
      else
        ctx.warn(("there is no job %s, so DarkRP will drop it"):format(job))
      end
    end
  end
  if door.isLocked ~= old.isLocked and door.isLocked then
    if tonumber(door.isLocked) == 1 then entity:keysLock() else entity:keysUnLock() end
  elseif door.isLocked ~= old.isLocked then
    ctx.warn("a door that is no longer forced open or shut keeps its lock until the next map load")
  end
end

---@type fun(ctx: mapledger.Context, idx: string, door: table<string, any>, old: table<string, any>)
local function put(ctx, idx, door, old)
  write_rows(ctx, idx, door)
  if ctx.live then show(ctx, idx, door, old) end
end

---@type mapledger.Adapter
return {
  id = "darkrp_doors",
  scope = "persistent",
  version = 1,

  capture = function(ctx)
    for _, door in pairs(doors(ctx)) do ctx.emit(door) end
  end,

  read = function(ctx, idx) return select(2, next(doors(ctx, idx))) end,
  create = function(ctx, record) put(ctx, record.localId, record.properties, {}) end,
  update = function(ctx, record, current) put(ctx, record.localId, record.properties, current.properties) end,
  remove = function(ctx, record) put(ctx, record.localId, {}, record.properties) end,
}
