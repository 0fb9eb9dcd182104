-- A mod's storage in a saved world: rows of mod_storage.sqlite, or with the `files` backend one JSON file.

local context = require("shared.context")
local json = require("shared.json")
local storage_ref = require("shared.storage_ref")

local DATABASE = "mod_storage.sqlite"
local SCHEMA = "CREATE TABLE IF NOT EXISTS entries"
  .. "(modname TEXT NOT NULL, key BLOB NOT NULL, value BLOB NOT NULL, PRIMARY KEY (modname, key))"

---@type fun(disk: mapledger.Disk, mod: string): mapledger.StorageEntries
local function in_database(disk, mod)
  local function query(...)
    if disk.database ~= DATABASE then
      error(("a mod's storage needs database = %q in this world, not %q"):format(DATABASE, disk.database), 0)
    end
    local rows, problem = disk.query(disk.access == "write", false, ...)
    return rows or error(problem, 0)
  end
  return {
    get = function(key)
      local row = query("SELECT value FROM entries WHERE modname = ? AND key = ?", mod, { blob = key })[1]
      return row and row.value
    end,
    all = function()
      local entries = {}
      for _, row in ipairs(query("SELECT key, value FROM entries WHERE modname = ?", mod)) do
        entries[row.key] = row.value
      end
      return entries
    end,
    set = function(key, value)
      query(SCHEMA)
      if value then
        query("REPLACE INTO entries (modname, key, value) VALUES (?, ?, ?)", mod, { blob = key }, { blob = value })
      else
        query("DELETE FROM entries WHERE modname = ? AND key = ?", mod, { blob = key })
      end
    end,
  }
end

---@type fun(disk: mapledger.Disk, mod: string): mapledger.StorageEntries
local function in_file(disk, mod)
  local path = "mod_storage/" .. mod
  local function all()
    local entries = json.decode(disk.files.read(path) or "{}")
    return entries == json.null and json.decode("{}") or entries
  end
  return {
    get = function(key) return all()[key] end,
    all = all,
    set = function(key, value)
      local entries = all()
      entries[key] = value
      disk.files.write(path, json.encode(entries))
    end,
  }
end

---@type fun(disk: mapledger.Disk, mod: string): mapledger.StorageEntries
local function open(disk, mod)
  local settings = "\n" .. (disk.files.read("world.mt") or "")
  local backend = settings:match("\n%s*mod_storage_backend%s*=%s*(%S+)") or disk.stat(DATABASE) and "sqlite3" or "files"
  if backend == "sqlite3" then return in_database(disk, mod) end
  if backend == "files" then return in_file(disk, mod) end
  error(("this world keeps its mods' storage in %s, which mapledger cannot reach"):format(backend), 0)
end

---@param disk mapledger.Disk
---@param mod string
---@return table
return function(disk, mod)
  if not mod:find("^[%w_]+$") then error(("%q is no name of a mod"):format(mod), 0) end
  local opened ---@type mapledger.StorageEntries?
  local function entries()
    opened = opened or open(disk, mod)
    return opened
  end
  -- A mod may store its defaults as it starts. It can read them back, but they are no part of any restore.
  local unsaved = {} ---@type table<string, string|false>

  return storage_ref({
    get = function(key)
      if unsaved[key] ~= nil then return unsaved[key] or nil end
      return entries().get(tostring(key))
    end,
    all = function()
      local all = entries().all()
      for key, value in pairs(unsaved) do all[key] = value or nil end
      return all
    end,
    set = function(key, value)
      if disk.access == "read" then error("a mod's storage " .. context.READ_ONLY, 0) end
      if disk.access == "start" then
        unsaved[key] = value or false
      else
        unsaved[key] = nil
        entries().set(tostring(key), value)
      end
    end,
  })
end
