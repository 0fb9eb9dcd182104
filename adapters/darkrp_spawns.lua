-- DarkRP's jails and job spawns on this map. The localId is the id in `darkrp_position`.
--
-- A spawn's job is the property `teamcmd`, or `team` in a database from before October 2018.
-- `extra.form` says what the tables were, where that is not what today's DarkRP makes.

local TYPES = { J = "jail", T = "spawn" }
local LETTERS = { jail = "J", spawn = "T" }
local SCHEMAS = {
  darkrp_position = "(id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, map VARCHAR(45) NOT NULL, type CHAR(1) NOT NULL, "
    .. "x INTEGER NOT NULL, y INTEGER NOT NULL, z INTEGER NOT NULL)",
  darkrp_jobspawn = "(id INTEGER NOT NULL PRIMARY KEY REFERENCES darkrp_position(id) "
    .. "ON UPDATE CASCADE ON DELETE CASCADE, teamcmd VARCHAR(255) NOT NULL)",
}
-- For a Version that has team numbers but does not say what its tables were.
local OLD_FORM = { version = 20160610, darkrp_jobspawn = "(id INTEGER NOT NULL PRIMARY KEY, team INTEGER NOT NULL)" }

---A table's definition, from its opening bracket on.
---@type fun(ctx: mapledger.Context, name: string): string?
local function definition(ctx, name)
  local found = ctx.sql("SELECT sql FROM sqlite_master WHERE type = 'table' AND name = ?", name)[1]
  return found and (found.sql:match("%(.*") or "")
end

---@type fun(ctx: mapledger.Context, name: string): boolean
local function exists(ctx, name)
  return definition(ctx, name) ~= nil
end

---How the tables differ from those of today's DarkRP: their definitions by name, and the database's `version`.
---@type fun(ctx: mapledger.Context): table<string, any>?
local function form_of(ctx)
  local form = {}
  for _, name in ipairs({ "darkrp_position", "darkrp_jobspawn" }) do
    local found = definition(ctx, name)
    if found and found:gsub("%s", "") ~= (SCHEMAS[name] or ""):gsub("%s", "") then form[name] = found end
  end
  if next(form) == nil then return nil end
  if exists(ctx, "darkrp_dbversion") then
    form.version = ctx.sql("SELECT max(version) AS version FROM darkrp_dbversion")[1].version
  end
  return form
end

---Makes a missing table as `form` has it, or else as today's DarkRP would.
---@type fun(ctx: mapledger.Context, name: string, form: table<string, any>)
local function make_table(ctx, name, form)
  if exists(ctx, name) then return end
  local columns = form[name] or SCHEMAS[name]
  -- A Version may come from anywhere, and must not bring statements of its own.
  if not columns:find("^%([^;]*$") then error("the Version's definition of " .. name .. " is not one", 0) end
  ctx.sql("CREATE TABLE " .. name .. columns)
end

---DarkRP takes a database with no version for a new one, and would never convert its team numbers.
---@type fun(ctx: mapledger.Context, version: integer?)
local function state_version(ctx, version)
  if not version or exists(ctx, "darkrp_dbversion") then return end
  ctx.sql("CREATE TABLE darkrp_dbversion(version INTEGER NOT NULL PRIMARY KEY)")
  ctx.sql("INSERT INTO darkrp_dbversion VALUES (?)", version)
end

---The version that a database states can be wrong, so its columns are looked at.
---@type fun(ctx: mapledger.Context): string?
local function job_column(ctx)
  local names = {}
  for _, column in ipairs(ctx.sql("PRAGMA table_info(darkrp_jobspawn)")) do names[column.name] = true end
  return names.teamcmd and "teamcmd" or names.team and "team" or nil
end

---@type fun(cell: any): boolean
local function is_coordinate(cell)
  return type(cell) == "number" and math.abs(cell) < math.huge
end

---@type fun(row: table, column: string?): mapledger.NewRecord
local function to_record(row, column)
  local properties = column and { [column] = row.job } or {}
  if not (TYPES[row.type] and is_coordinate(row.x) and is_coordinate(row.y) and is_coordinate(row.z)) then
    properties.type, properties.x, properties.y, properties.z = row.type, row.x, row.y, row.z
    local cause = TYPES[row.type] and "its x, y or z is no finite number" or "its type is neither J nor T"
    return { localId = row.id, type = "unreadable", label = cause, properties = properties }
  end
  return {
    localId = row.id,
    type = TYPES[row.type],
    label = row.job and tostring(row.job),
    transform = { pos = { row.x, row.y, row.z } },
    properties = properties,
    -- A running game's Vector has too few digits to give these back.
    extra = { x = row.x, y = row.y, z = row.z },
  }
end

---The positions of this map, or only the one given.
---@type fun(ctx: mapledger.Context, id: string?): mapledger.NewRecord[]
local function positions(ctx, id)
  if not exists(ctx, "darkrp_position") then return {} end
  local column = job_column(ctx)
  local job = column and ("(SELECT %s FROM darkrp_jobspawn WHERE id = p.id)"):format(column) or "NULL"
  local query = ("SELECT *, %s AS job FROM darkrp_position p WHERE map = ? AND id = %s"):format(job, id and "?" or "id")
  local rows = ctx.sql(query, unpack({ ctx.map:lower(), id }))
  for index, row in ipairs(rows) do rows[index] = to_record(row, column) end
  return rows
end

---@type fun(ctx: mapledger.Context, record: mapledger.Record): any, any, any, any
local function cells(ctx, record)
  local properties = record.properties
  if record.type == "unreadable" then return properties.type, properties.x, properties.y, properties.z end
  local pos, exact = record.transform.pos, record.extra or {}
  local function coordinate(axis)
    return ctx.live and exact[axis] and math.abs(exact[axis] - pos[axis]) < 0.005 and exact[axis] or pos[axis]
  end
  return LETTERS[record.type], coordinate("x"), coordinate("y"), coordinate("z")
end

---Why the tables as they are now cannot hold this position, if they cannot.
---@type fun(ctx: mapledger.Context, record: mapledger.Record): string?
local function misfit(ctx, record)
  local properties, column = record.properties, job_column(ctx)
  if properties.team and column == "teamcmd" then
    return "its job is a team number, and DarkRP now stores job commands"
  elseif properties.teamcmd and column == "team" then
    return "its job is a job command, and this DarkRP stores team numbers"
  end
  if record.type ~= "unreadable" then return nil end
  for _, found in ipairs(ctx.sql("PRAGMA table_info(darkrp_position)")) do
    if found.notnull == 1 and found.name ~= "id" and found.name ~= "map" and properties[found.name] == nil then
      return ("it has no %s, which darkrp_position now requires"):format(found.name)
    end
  end
  return nil
end

---Makes the tables that are missing in the form that the record came from, and raises unless it fits them.
---@type fun(ctx: mapledger.Context, record: mapledger.Record)
local function prepare_tables(ctx, record)
  -- A saved plan, or an agent that does not call `adapt`, may bring one that does not.
  local problem = misfit(ctx, record)
  if problem then error(problem, 0) end
  local form = (record.extra or {}).form or record.properties.team and OLD_FORM or {}
  make_table(ctx, "darkrp_position", form)
  -- A jail may not tell which column is wanted. DarkRP makes its own table if no spawn does.
  if not exists(ctx, "darkrp_jobspawn") and (form.darkrp_jobspawn or record.properties.teamcmd) then
    make_table(ctx, "darkrp_jobspawn", form)
    if job_column(ctx) == "team" then state_version(ctx, form.version) end
  end
end

---DarkRP does not count on the cascade, and neither does this.
---@type fun(ctx: mapledger.Context, id: any, properties: table<string, any>)
local function write_job(ctx, id, properties)
  local column, job = job_column(ctx), properties.teamcmd or properties.team
  if column then ctx.sql("DELETE FROM darkrp_jobspawn WHERE id = ?", id) end
  if job then ctx.sql(("INSERT INTO darkrp_jobspawn (id, %s) VALUES (?, ?)"):format(column), id, job) end
end

---The recorded id, unless another map's row has it.
---@type fun(ctx: mapledger.Context, recorded: string): integer
local function free_id(ctx, recorded)
  local id = recorded:find("^%d+$") and #recorded < 16 and tonumber(recorded)
  if id and #ctx.sql("SELECT 1 FROM darkrp_position WHERE id = ?", id) == 0 then return id end
  id = ctx.sql("SELECT coalesce(max(id), 0) + 1 AS id FROM darkrp_position")[1].id
  local sequence = "SELECT seq FROM sqlite_sequence WHERE name = 'darkrp_position'"
  local used = exists(ctx, "sqlite_sequence") and ctx.sql(sequence)[1]
  id = math.max(id, used and used.seq + 1 or 0)
  while ctx.planned(id) do id = id + 1 end
  return id
end

---@type mapledger.Adapter
return {
  id = "darkrp_spawns",
  description = "DarkRP's jails and job spawns",
  scope = "persistent",
  version = 1,

  capture = function(ctx)
    if ctx.live and MySQLite and MySQLite.isMySQL and MySQLite.isMySQL() then
      ctx.warn("DarkRP is on MySQL, and does not use these rows")
    end
    local form = form_of(ctx)
    for _, record in ipairs(positions(ctx)) do
      if form then
        record.extra = record.extra or {}
        record.extra.form = form
      end
      ctx.emit(record)
    end
  end,

  adapt = function(ctx, record)
    local row, problem = record.properties, nil
    if not ctx.recover then
      problem = misfit(ctx, record)
    elseif record.type == "unreadable" and not record.extra and not (row.type and row.x and row.y and row.z) then
      problem = "it has a NULL, and the Version does not say what table could hold that"
    end
    if problem then return nil, problem end
    return record
  end,

  read = function(ctx, id) return positions(ctx, id)[1] end,

  create = function(ctx, record)
    prepare_tables(ctx, record)
    local id = free_id(ctx, record.localId)
    local query = "INSERT INTO darkrp_position (id, map, type, x, y, z) VALUES (?, ?, ?, ?, ?, ?)"
    ctx.sql(query, id, ctx.map:lower(), cells(ctx, record))
    write_job(ctx, id, record.properties)
    return id
  end,

  update = function(ctx, record)
    prepare_tables(ctx, record)
    local letter, x, y, z = cells(ctx, record)
    ctx.sql("UPDATE darkrp_position SET type = ?, x = ?, y = ?, z = ? WHERE id = ?", letter, x, y, z, record.localId)
    write_job(ctx, record.localId, record.properties)
  end,

  remove = function(ctx, record)
    write_job(ctx, record.localId, {})
    ctx.sql("DELETE FROM darkrp_position WHERE id = ?", record.localId)
  end,

  finish = function(ctx)
    if ctx.live then ctx.warn("DarkRP caches jails and spawns, so changes show only after the next map load") end
  end,
}
