-- The world's folder for `ctx` and for the games' own libraries, which so share one staging and one set of limits.

---@alias mapledger.Access "start"|"read"|"write" Whether files are loading, or a request reads or writes.

---@class mapledger.Disk
---@field access mapledger.Access
---@field database string The name of the file that queries reach.
---@field files mapledger.Files
---@field stat fun(path: string): mapledger.Stat?
---@field query fun(writable: boolean, as_text: boolean, query: string, ...: any): table[]?, string?, boolean?

---@class mapledger.Stat
---@field is_folder boolean
---@field size integer
---@field time integer

---@type fun(value: any, problem: string?): any
local function or_raise(value, problem)
  if problem then error(problem, 0) end
  return value
end

---@param bridge mapledger.Bridge
---@param decode fun(bytes: string): any
---@return mapledger.Disk
return function(bridge, decode)
  local disk = { access = "start", database = bridge.database }

  disk.files = {
    read = function(path) return or_raise(bridge.read(path)) end,
    list = function(path) return or_raise(bridge.list(path)) end,
    write = function(path, content) or_raise(bridge.write(path, content)) end,
    remove = function(path) or_raise(bridge.write(path, nil)) end,
  }

  function disk.stat(path)
    return or_raise(bridge.stat(path))
  end

  ---Fails with nil, a message, and whether it was SQLite that turned the query down.
  function disk.query(writable, as_text, query, ...)
    local rows, problem, is_from_sqlite = bridge.sql(writable, as_text, query, ...)
    return rows and decode(rows), problem, is_from_sqlite
  end

  return disk
end
