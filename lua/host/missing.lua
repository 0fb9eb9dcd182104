-- Says what to use in place of a global or a library's function that saved data does not have.

local FILES = "Use ctx.files, or in a Garry's Mod world `file`."
local LOADING = "Use `include` in a Garry's Mod world, or list the file in `fixture`."
local JSON = "Use ctx.json, util.JSONToTable or core.parse_json."
local GMOD = "It is Garry's Mod's, and this world says game = \"luanti\". Use ctx.files, ctx.sql or ctx.json."
local RUNNING = "Define it in a fixture; or, if the adapter needs the running game, say live_only = true."

local INSTEAD = {
  io = FILES, ["os.remove"] = FILES, ["os.rename"] = FILES,
  ["core.get_worldpath"] = FILES, ["core.safe_file_write"] = FILES, ["core.get_dir_list"] = FILES,
  require = LOADING, dofile = LOADING, loadfile = LOADING, CompileFile = LOADING, ["core.get_modpath"] = LOADING,
  load = "Use core.deserialize or ctx.json for data.", loadstring = "Use core.deserialize or ctx.json for data.",
  json = JSON, cjson = JSON, JSON = JSON,
  MySQLite = "Use ctx.sql, or `sql`.", sqlite3 = "Use ctx.sql, or `sql`.",
  ctx = "It is each callback's first parameter: function(ctx).",
  dump = "Use PrintTable.", debug = "Use `print`; an error has a traceback of its own.",
  file = GMOD, sql = GMOD, util = GMOD, include = GMOD,
}

local missing = {}

local last_field ---@type { library: string, name: any }?

---Has a library note what it is asked for in vain. LuaJIT's message names the field, but not the library.
---@param name string
---@param library table
---@return table
function missing.watch(name, library)
  return setmetatable(library, { __index = function(_, key) last_field = { library = name, name = key } end })
end

---LuaJIT names what was nil nowhere but in its message. This decides only how a hint is worded.
---@param message string
---@return string?
function missing.hint(message)
  local kind, name = message:match("attempt to [%w ]- (%a+) '([%w_]+)' %(a nil value%)")
  if kind == "field" and last_field and last_field.name == name then
    name = last_field.library .. "." .. name
  elseif kind ~= "global" then
    return nil
  end
  return ("There is no `%s` on saved data. %s"):format(name, INSTEAD[name] or RUNNING)
end

return missing
