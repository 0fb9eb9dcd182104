-- Garry's Mod's `sql`, over the world's database.

local OWN_TRANSACTION = { begin = true, commit = true, ["end"] = true }

---@param disk mapledger.Disk
---@return table
return function(disk)
  local sql = {}
  local last_error ---@type string?

  ---False if SQLite turns the query down, as in the game. A database that cannot be used at all raises.
  ---@type fun(as_text: boolean, query: string, ...: any): table[]|false
  local function run(as_text, query, ...)
    if type(query) ~= "string" then error("`sql` needs a query, not " .. type(query), 0) end
    -- A restore is one transaction already.
    if OWN_TRANSACTION[query:lower():gsub("%s+transaction", ""):match("^%s*(%a+)[%s;]*$")] then return {} end
    local rows, problem, is_from_sqlite = disk.query(disk.access == "write", as_text, query, ...)
    if rows then return rows end
    -- An addon makes its tables as it starts, when nothing may be written.
    if not is_from_sqlite and disk.access ~= "start" then error(problem, 0) end
    last_error = problem and problem:gsub("^SQL: ", "")
    return false
  end

  ---Every cell is text, and no rows is nil.
  function sql.Query(query)
    local rows = run(true, query)
    if rows and #rows == 0 then return nil end
    return rows
  end

  function sql.QueryTyped(query, ...) return run(false, query, ...) end

  function sql.QueryRow(query, row)
    local rows = sql.Query(query)
    return rows and rows[row or 1]
  end

  function sql.QueryValue(query)
    local row = sql.QueryRow(query)
    return row and (select(2, next(row)))
  end

  function sql.SQLStr(text, has_no_quotes)
    text = tostring(text):gsub("'", "''"):match("^%Z*")
    return has_no_quotes and text or "'" .. text .. "'"
  end

  ---@type fun(kind: string): fun(name: string): boolean
  local function exists(kind)
    return function(name)
      return #(run(false, "SELECT 1 FROM sqlite_master WHERE type = ? AND name = ?", kind, name) or {}) > 0
    end
  end
  sql.TableExists, sql.IndexExists = exists("table"), exists("index")

  function sql.LastError() return last_error end
  function sql.Begin() end
  function sql.Commit() end

  return sql
end
