-- Judges a store's declaration, and splits its paths.

local paths = require("stores.paths")

---@class stores.Store
---@field id string
---@field table string
---@field path string
---@field format "json"|"delimited"|"whole"
---@field separator string
---@field column string The one whose cell holds a map's objects.
---@field objects stores.Path
---@field map? stores.Path
---@field key? stores.Path
---@field kind? stores.Path
---@field pos? stores.Path[] One for all three numbers, or one for each.
---@field ang? stores.Path[]
---@field positions stores.Path[]
---@field angles stores.Path[]
---@field state stores.Path[]
---@field beside { objects: stores.Path, map: stores.Path? }[] The other stores in the same file.
---@field util? table
---@field adapter table What the adapter declares just as it was given.

local SHARED_KEYS = "id description requires secret reuses_ids objects map key kind pos ang positions angles state"
local FORMATS = { json = true, delimited = true, whole = true }
local NEEDS_STOPPED = "its addon keeps this store in memory, and would write it over the restore"

local declaration = {}

---@type fun(problem: string, ...: any)
local function fail(problem, ...)
  error({ kind = "invalid_store", message = problem:format(...) }, 0)
end

---@type fun(declared: any, known: string)
local function check_keys(declared, known)
  if type(declared) ~= "table" then fail("a store is declared with a table, not a %s", type(declared)) end
  for key in pairs(declared) do
    if not (" " .. known .. " "):find(" " .. tostring(key) .. " ", 1, true) then
      fail("`%s` is an unknown key of a store; choose from: %s", tostring(key), (known:gsub(" ", ", ")))
    end
  end
end

---@type fun(declared: table, key: string): string?
local function text(declared, key)
  local value = declared[key]
  if value ~= nil and type(value) ~= "string" then fail("`%s` must be a string", key) end
  return value
end

---@type fun(declared: table, key: string): stores.Path?
local function path(declared, key)
  local spelt = text(declared, key)
  return spelt and paths.split(spelt)
end

---@type fun(declared: table, key: string): stores.Path[]
local function path_list(declared, key)
  local value, list = declared[key] or {}, {}
  for index, spelt in pairs(type(value) == "table" and value or { value }) do
    if type(index) ~= "number" or type(spelt) ~= "string" or spelt == "" then fail("`%s` must name keys", key) end
    list[index] = paths.split(spelt)
  end
  return list
end

---@type fun(declared: table, key: string): stores.Path[]?
local function triple(declared, key)
  local list = path_list(declared, key)
  if #list == 2 or #list > 3 then fail("`%s` must name one key, or three", key) end
  return #list > 0 and list or nil
end

---@type fun(objects: stores.Path)
local function check_selector(objects)
  for index, step in ipairs(objects) do
    if step:find("^{.*}$") and step ~= "{map}" and step ~= "{kind}" and (step ~= "{id}" or index < #objects) then
      fail("`objects` cannot have %s there; it takes keys, *, {map}, {kind}, and last {id}", step)
    end
  end
end

---@type fun(declared: table, globals: table): stores.Store
local function common(declared, globals)
  local objects = path(declared, "objects") or {}
  check_selector(objects)
  return {
    id = text(declared, "id") or fail("`id` is missing"),
    format = "json", table = "", path = "", separator = ";", column = "", beside = {},
    objects = objects,
    map = path(declared, "map"), key = path(declared, "key"), kind = path(declared, "kind"),
    pos = triple(declared, "pos"), ang = triple(declared, "ang"),
    positions = path_list(declared, "positions"), angles = path_list(declared, "angles"),
    state = path_list(declared, "state"),
    util = rawget(globals, "util"),
    adapter = {
      id = declared.id, scope = "persistent", description = declared.description, requires = declared.requires,
      secret = declared.secret, reuses_ids = declared.reuses_ids, needs_stopped = NEEDS_STOPPED,
    },
  }
end

---@type fun(declared: table, globals: table): stores.Store
function declaration.of_table(declared, globals)
  check_keys(declared, SHARED_KEYS .. " table")
  local store = common(declared, globals)
  store.table = text(declared, "table") or store.id
  if store.map and #store.map ~= 1 then fail("`map` must name a column") end
  if #store.objects > 0 then
    store.column = table.remove(store.objects, 1)
    if #store.objects == 0 or not store.map then
      fail("a row for each map needs `map`, and `objects` such as list.*")
    end
  end
  store.adapter.description = store.adapter.description or ("The table " .. store.table)
  return store
end

---@type fun(declared: table, globals: table): stores.Store
function declaration.of_files(declared, globals)
  check_keys(declared, SHARED_KEYS .. " path format separator beside")
  local store = common(declared, globals)
  store.path = (text(declared, "path") or fail("`path` is missing")):gsub("\\", "/")
  for name in store.path:gmatch("{(.-)}") do
    if name ~= "map" and name ~= "kind" and name ~= "id" then
      fail("`path` takes {map}, {kind} and {id}, not {%s}", name)
    end
  end
  if store.path:find("*", 1, true) then fail("in `path`, write {kind} or {id} for a part that varies, not *") end
  store.format = text(declared, "format") or "json" --[[@as any]]
  if not FORMATS[store.format] then fail('`format` must be "json", "delimited" or "whole"') end
  if store.format ~= "json" and #store.objects > 0 then fail("only a JSON file has `objects`") end
  store.separator = text(declared, "separator") or store.separator
  -- A file that is kept as its bytes has its secrets somewhere among them.
  if type(declared.secret) == "table" and declared.secret[1] then
    store.adapter.secret = { "file_content", unpack(declared.secret) }
  end
  if store.separator == "" then fail("`separator` cannot be empty") end
  for index, other in ipairs(declared.beside or {}) do
    store.beside[index] = { objects = path(other, "objects") or {}, map = path(other, "map") }
  end
  store.adapter.description = store.adapter.description or ("The files " .. store.path)
  return store
end

return declaration
