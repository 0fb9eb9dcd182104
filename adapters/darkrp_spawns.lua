-- DarkRP's jails and job spawns on this map. The localId is the id in `darkrp_position`.
--
-- A spawn's job is the property `teamcmd`, or `team` in a database from before October 2018.

local TYPES = { J = "jail", T = "spawn" }
local LETTERS = { jail = "J", spawn = "T" }
local SCHEMAS = {
  "CREATE TABLE IF NOT EXISTS darkrp_position(id INTEGER NOT NULL PRIMARY KEY AUTOINCREMENT, "
    .. "map VARCHAR(45) NOT NULL, type CHAR(1) NOT NULL, x INTEGER NOT NULL, y INTEGER NOT NULL, z INTEGER NOT NULL)",
  "CREATE TABLE IF NOT EXISTS darkrp_jobspawn(id INTEGER NOT NULL PRIMARY KEY REFERENCES darkrp_position(id) "
    .. "ON UPDATE CASCADE ON DELETE CASCADE, teamcmd VARCHAR(255) NOT NULL)",
}

---@type fun(ctx: mapledger.Context, name: string): boolean
local function exists(ctx, name)
  return #ctx.sql("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?", name) > 0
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
    return { localId = row.id, type = "unreadable", properties = properties }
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

---DarkRP does not count on the cascade, and neither does this.
---@type fun(ctx: mapledger.Context, id: any, properties: table<string, any>)
local function write_job(ctx, id, properties)
  local column, job = job_column(ctx), properties.teamcmd or properties.team
  if column then ctx.sql("DELETE FROM darkrp_jobspawn WHERE id = ?", id) end
  if not job then return end
  assert(properties[column], "DarkRP's schema has changed since: one side has team numbers, the other job commands")
  ctx.sql(("INSERT INTO darkrp_jobspawn (id, %s) VALUES (?, ?)"):format(column), id, job)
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
  scope = "persistent",
  version = 1,

  capture = function(ctx)
    for _, record in ipairs(positions(ctx)) do ctx.emit(record) end
  end,

  read = function(ctx, id) return positions(ctx, id)[1] end,

  create = function(ctx, record)
    for _, schema in ipairs(SCHEMAS) do ctx.sql(schema) end
    local id = free_id(ctx, record.localId)
    local query = "INSERT INTO darkrp_position (id, map, type, x, y, z) VALUES (?, ?, ?, ?, ?, ?)"
    ctx.sql(query, id, ctx.map:lower(), cells(ctx, record))
    write_job(ctx, id, record.properties)
    return id
  end,

  update = function(ctx, record)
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
