-- The adapter for a table with a row to each object.

local ids = require("stores.ids")
local objects = require("stores.objects")
local tables = require("stores.tables")

---@class stores.RowEntry: stores.Entry
---@field row stores.Row

---@type fun(ctx: mapledger.Context, store: stores.Store, schema: stores.Schema): stores.RowEntry[]
local function read(ctx, store, schema)
  local entries = {}
  for index, row in ipairs(tables.rows(ctx, store, schema, ctx.map)) do
    local extra = { rowid = row.rowid, blobs = row.forms.blobs, packings = row.forms.packings }
    entries[index] = { node = row.node, groups = {}, extra = extra, row = row }
  end
  objects.describe(ctx, store, entries)
  return entries
end

---The table, and this map's rows by id as they were before the first step.
---@type fun(ctx: mapledger.Context, store: stores.Store): stores.Schema, table<string, stores.Row>
local function open(ctx, store)
  local state = ctx.state
  if not state.schema then
    state.schema, state.rows = tables.rebuild(ctx, store), {}
    for _, entry in ipairs(read(ctx, store, state.schema)) do state.rows[entry.record.localId] = entry.row end
  end
  return state.schema, state.rows
end

---@type fun(ctx: mapledger.Context, store: stores.Store, record: mapledger.Record, current: stores.Node?): stores.Row
local function to_row(ctx, store, record, current)
  local extra = record.extra or {}
  return { node = objects.to_node(store, record, ctx.map, current), forms = extra, rowid = extra.rowid }
end

---The recorded id, unless it is the primary key of another map's row.
---@type fun(ctx: mapledger.Context, store: stores.Store, schema: stores.Schema, id: string): string
local function free_id(ctx, store, schema, id)
  local column, _, key = tables.key_column(schema), ids.split(id)
  if not (key and column and store.key and column.name == store.key[1]) then return id end
  local name = tables.quote(column.name)
  local function is_taken(candidate)
    local query = ("SELECT 1 FROM %s WHERE %s IN (?, ?)"):format(schema.name, name)
    return #ctx.sql(query, candidate, tonumber(candidate) or candidate) > 0
  end
  if not is_taken(key) then return id end
  local is_number = key:find("^%d+$")
  local number = is_number and ctx.sql(("SELECT max(%s + 0) AS n FROM %s"):format(name, schema.name))[1].n or 1
  local candidate
  repeat
    number = number + 1
    candidate = is_number and ("%d"):format(number) or ("%s_%d"):format(key, number)
  until not is_taken(candidate) and not ctx.planned(ids.escape(candidate))
  return ids.escape(candidate)
end

---@type fun(store: stores.Store): mapledger.Adapter
return function(store)
  local adapter = store.adapter

  function adapter.capture(ctx)
    local schema = tables.schema(ctx, store)
    if not schema then return ctx.nothing_saved("the table " .. store.table) end
    tables.keep_layout(ctx, store, schema)
    for _, entry in ipairs(read(ctx, store, schema)) do ctx.emit(entry.record) end
  end

  function adapter.create(ctx, record)
    local schema = open(ctx, store)
    record.localId = free_id(ctx, store, schema, record.localId)
    tables.insert(ctx, store, schema, to_row(ctx, store, record))
    return record.localId
  end

  function adapter.update(ctx, record)
    local schema, rows = open(ctx, store)
    local row = rows[record.localId]
    tables.update(ctx, store, schema, row, to_row(ctx, store, record, row.node))
  end

  function adapter.remove(ctx, record)
    local schema, rows = open(ctx, store)
    local row = rows[record.localId]
    ctx.sql(("DELETE FROM %s WHERE %s"):format(schema.name, row.where), unpack(row.values))
  end

  function adapter.rebuild(ctx) open(ctx, store) end
  function adapter.maps(ctx) return tables.maps(ctx, store) end
  function adapter.place(_, record, how) return objects.place(store, record, how) end

  return adapter
end
