-- A store's table: reading its rows as documents, writing them back with the same cell types, and making it again.

local document = require("stores.document")
local packing = require("stores.packing")

---A row, as an object whose keys are its columns. A cell that holds JSON is part of it.
---@class stores.Row
---@field node stores.Node
---@field forms stores.Forms
---@field rowid? integer
---@field where? string A condition that only this row meets, with a `?` for each of `values`.
---@field values? any[]

---What the node does not say of the cells, by column.
---@class stores.Forms
---@field blobs? table<string, true>
---@field packings? table<string, stores.Packing>

---@class stores.Schema
---@field name string Quoted.
---@field definitions string[] Those of the table and its indexes.
---@field columns { name: string, pk: integer }[]
---@field has_rowid boolean

local LAYOUT = "table"

local tables = {}

---@type fun(name: string): string
function tables.quote(name)
  return '"' .. name:gsub('"', '""') .. '"'
end

---Nil if there is no such table.
---@type fun(ctx: mapledger.Context, store: stores.Store): stores.Schema?
function tables.schema(ctx, store)
  local query = "SELECT sql FROM sqlite_master WHERE type IN ('table', 'index') AND tbl_name = ? COLLATE NOCASE "
    .. "AND sql IS NOT NULL ORDER BY type DESC, name"
  local definitions, name = {}, tables.quote(store.table)
  for index, row in ipairs(ctx.sql(query, store.table)) do definitions[index] = row.sql end
  if #definitions == 0 then return nil end
  local has_rowid = not definitions[1]:lower():find("%)[^)]*without%s+rowid[^)]*$")
  local columns = ctx.sql("PRAGMA table_info(" .. name .. ")")
  return { name = name, definitions = definitions, columns = columns, has_rowid = has_rowid }
end

---@type fun(ctx: mapledger.Context, store: stores.Store, schema: stores.Schema)
function tables.keep_layout(ctx, store, schema)
  local counts = schema.definitions[1]:lower():find("autoincrement", 1, true)
  local sequence = counts and ctx.sql("SELECT seq FROM sqlite_sequence WHERE name = ? COLLATE NOCASE", store.table)[1]
  ctx.keep_layout(LAYOUT, { definitions = schema.definitions, sequence = sequence and sequence.seq or nil })
end

---A Version may come from anywhere, and must not bring statements of its own.
---@type fun(definition: string, name: string): boolean
local function is_definition_of(definition, name)
  local head = definition:gsub("'[^']*'", ""):lower():match("^([^(;]*)%([^;]*$")
  head = head and head:gsub("[\"'`%[%]]", "") or ""
  local named = head:match("^create table (.-)%s*$") or head:match("^create [uniqe ]*index .-%son%s+(.-)%s*$")
  return named == name:lower() or named == "" and definition:find("^CREATE TABLE '") ~= nil
end

---Makes a lost table as the Version recorded it.
---@type fun(ctx: mapledger.Context, store: stores.Store): stores.Schema
function tables.rebuild(ctx, store)
  local schema, layout = tables.schema(ctx, store), ctx.layout[LAYOUT]
  if schema then return schema end
  if not layout then
    error(("the table %s is gone, and the Version does not say what it was"):format(store.table), 0)
  end
  for _, definition in ipairs(layout.definitions) do
    if not is_definition_of(definition, store.table) then
      error("the Version's definition of the table is not one", 0)
    end
    ctx.sql(definition)
  end
  schema = assert(tables.schema(ctx, store), "the Version's definition is of another table")
  if layout.sequence then
    local query = "INSERT INTO sqlite_sequence SELECT name, ? FROM sqlite_master WHERE name = ? COLLATE NOCASE"
    ctx.sql(query, layout.sequence, store.table)
  end
  return schema
end

---@type fun(store: stores.Store, cell: any, kind: string, column: string, forms: stores.Forms): stores.Node
local function to_node(store, cell, kind, column, forms)
  if kind == "null" then return document.NULL end
  if kind == "integer" then return { text = type(cell) == "string" and cell or ("%.0f"):format(cell), value = cell } end
  if kind == "real" and math.abs(cell) == math.huge then return (document.parse(cell > 0 and "9e999" or "-9e999")) end
  if kind == "real" then return document.plain(cell, { text = "0.0", value = 0 }) end
  if kind == "blob" then
    forms.blobs = forms.blobs or {}
    forms.blobs[column] = true
  end
  local text, form = packing.unpack(store, cell)
  local is_json, node = false, nil
  if text:find("^[%[{]") and not text:find("^[%[{][%d.-]+ ") and column ~= store.column then
    is_json, node = pcall(document.parse, text)
  end
  if not (is_json and node) then return document.plain(cell) end
  if form then
    forms.packings = forms.packings or {}
    forms.packings[column] = form
  end
  return node
end

---SQL for a cell with one `?`, and its value.
---@type fun(ctx: mapledger.Context, store: stores.Store, row: stores.Row, column: string): string, any
local function to_cell(ctx, store, row, column)
  local node = document.member(row.node, column) or document.NULL
  local is_number = node.text and node.text:find("^[%d-]")
  if is_number and node.text:find("[.eE]") then return "CAST(? AS REAL)", tonumber(node.text) end
  if is_number then return "CAST(? AS INTEGER)", node.text end
  local form = (row.forms.packings or {})[column]
  local value = node.keys and packing.pack(store, document.render(node), form) or node.value
  return "?", type(value) == "string" and (row.forms.blobs or {})[column] and ctx.blob(value) or value
end

---@type fun(ctx: mapledger.Context, store: stores.Store, schema: stores.Schema, row: stores.Row)
local function add_address(ctx, store, schema, row)
  if row.rowid then
    row.where, row.values = "_rowid_ = ?", { row.rowid }
    return
  end
  local conditions, values = {}, {}
  for _, column in ipairs(schema.columns) do
    if column.pk > 0 then
      local sql, value = to_cell(ctx, store, row, column.name)
      conditions[#conditions + 1], values[#values + 1] = tables.quote(column.name) .. " = " .. sql, value
    end
  end
  row.where, row.values = table.concat(conditions, " AND "), values
end

---The rows of one map, in the table's order.
---@type fun(ctx: mapledger.Context, store: stores.Store, schema: stores.Schema, map: string): stores.Row[]
function tables.rows(ctx, store, schema, map)
  local selected = { schema.has_rowid and "_rowid_ AS row" or "NULL AS row" }
  for index, column in ipairs(schema.columns) do
    local name = tables.quote(column.name)
    selected[index + 1] = ("%s AS cell%d, typeof(%s) AS type%d"):format(name, index, name, index)
  end
  local condition = store.map and (" WHERE saved.%s = ? COLLATE NOCASE"):format(tables.quote(store.map[1])) or ""
  local query = ("SELECT %s FROM %s AS saved%s ORDER BY 1"):format(table.concat(selected, ", "), schema.name, condition)
  local rows = {}
  for index, cells in ipairs(ctx.sql(query, unpack({ store.map and map }))) do
    local row = { node = document.container(false), forms = {}, rowid = cells.row }
    for at, column in ipairs(schema.columns) do
      local node = to_node(store, cells["cell" .. at], cells["type" .. at], column.name, row.forms)
      document.append(row.node, column.name, node)
    end
    add_address(ctx, store, schema, row)
    rows[index] = row
    ctx.pause()
  end
  return rows
end

---@type fun(ctx: mapledger.Context, store: stores.Store): string[]
function tables.maps(ctx, store)
  local schema, maps = store.map and tables.schema(ctx, store), {}
  if not schema then return maps end
  local query = "SELECT DISTINCT saved.%s AS map FROM %s AS saved WHERE typeof(saved.%s) = 'text'"
  local column = tables.quote(store.map[1])
  for index, row in ipairs(ctx.sql(query:format(column, schema.name, column))) do maps[index] = row.map end
  return maps
end

---The quoted names of the columns that a row has, SQL for their cells, and the values.
---@type fun(ctx: mapledger.Context, store: stores.Store, columns: string[], row: stores.Row): string[], string[], any[]
local function cells_of(ctx, store, columns, row)
  local names, cells, values = {}, {}, {}
  for index, column in ipairs(columns) do
    names[index] = tables.quote(column)
    cells[index], values[index] = to_cell(ctx, store, row, column)
  end
  return names, cells, values
end

---It takes its old place among the rows, if that is free and no column is the rowid.
---@type fun(ctx: mapledger.Context, store: stores.Store, schema: stores.Schema, row: stores.Row)
function tables.insert(ctx, store, schema, row)
  local names, cells, values = cells_of(ctx, store, row.node.keys, row)
  local is_placed = row.rowid and schema.has_rowid and not tables.rowid_column(schema)
    and #ctx.sql("SELECT 1 FROM " .. schema.name .. " WHERE _rowid_ = ?", row.rowid) == 0
  if is_placed then names[#names + 1], cells[#cells + 1], values[#cells + 1] = "_rowid_", "?", row.rowid end
  local query = ("INSERT INTO %s (%s) VALUES (%s)")
    :format(schema.name, table.concat(names, ", "), table.concat(cells, ", "))
  ctx.sql(query, unpack(values, 1, #cells))
end

---@type fun(ctx: mapledger.Context, store: stores.Store, schema: stores.Schema, old: stores.Row, new: stores.Row)
function tables.update(ctx, store, schema, old, new)
  local columns = {}
  for index, column in ipairs(schema.columns) do columns[index] = column.name end
  local names, cells, values = cells_of(ctx, store, columns, new)
  for index, name in ipairs(names) do cells[index] = name .. " = " .. cells[index] end
  for index, value in ipairs(old.values) do values[#cells + index] = value end
  local query = ("UPDATE %s SET %s WHERE %s"):format(schema.name, table.concat(cells, ", "), old.where)
  ctx.sql(query, unpack(values, 1, #cells + #old.values))
end

---The column that is the table's whole primary key.
---@type fun(schema: stores.Schema): table?
function tables.key_column(schema)
  local found
  for _, column in ipairs(schema.columns) do
    if column.pk > 1 then return nil end
    if column.pk == 1 then found = column end
  end
  return found
end

---@type fun(schema: stores.Schema): boolean
function tables.rowid_column(schema)
  local column = tables.key_column(schema)
  return column ~= nil and column.type:upper() == "INTEGER"
end

return tables
