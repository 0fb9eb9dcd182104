-- A table with a row for each map, one of whose cells is the document that holds its objects.

local document = require("stores.document")
local tables = require("stores.tables")

local NAME = "row"

---@type fun(store: stores.Store): stores.Source
return function(store)
  local source = { is_shared = false }
  local shown = ("the column %s of %s"):format(store.column, store.table)
  local map_column = assert(store.map)[1]
  -- The row has the map, and its objects do not.
  local by_row = setmetatable({ map = store.map }, { __index = store })
  store.map = nil

  ---@type fun(ctx: mapledger.Context, schema: stores.Schema, map: string): stores.Row?
  local function row_of(ctx, schema, map)
    local rows = tables.rows(ctx, by_row, schema, map)
    if #rows > 1 then
      error(("%s has %d rows for this map; declare it as a row to each object"):format(store.table, #rows), 0)
    end
    return rows[1]
  end

  function source.read(ctx, map)
    local schema = tables.schema(ctx, store)
    if not schema then return {}, "the table " .. store.table end
    local row = row_of(ctx, schema, map)
    if not row then return {} end
    local cell = document.member(row.node, store.column) or error(store.table .. " has no column " .. store.column, 0)
    local kept = { text = document.render(row.node, { [cell] = true }), forms = row.forms, rowid = row.rowid }
    return { { name = NAME, shown = shown, groups = {}, content = tostring(cell.value or ""), kept = kept } }
  end

  function source.write(ctx, saved, content)
    local schema = assert(tables.schema(ctx, store))
    local old, kept = row_of(ctx, schema, ctx.map), saved.kept or { text = "{}", forms = {} }
    local row = old or { node = document.parse(kept.text), forms = kept.forms, rowid = kept.rowid }
    local cells = document.value(row.node)
    cells[store.column] = content
    if tostring(cells[map_column]):lower() ~= ctx.map:lower() then
      -- It is another map's row, as in a migration, and so is its key.
      local key = tables.rowid_column(schema) and tables.key_column(schema)
      if key then cells[key.name] = nil end
      cells[map_column] = ctx.map
    end
    local new = { node = document.patched(row.node, cells), forms = row.forms, rowid = row.rowid }
    if old then tables.update(ctx, store, schema, old, new) else tables.insert(ctx, store, schema, new) end
  end

  function source.keep_layout(ctx)
    local schema = tables.schema(ctx, store)
    if schema then tables.keep_layout(ctx, store, schema) end
  end

  function source.locate() return { name = NAME, shown = shown, groups = {} } end
  function source.groups_in(name) return name == NAME and {} or nil end
  function source.rebuild(ctx) tables.rebuild(ctx, store) end
  function source.maps(ctx) return tables.maps(ctx, by_row) end

  return source
end
