-- Garry's Mod's `file`, over the world's folder. It writes in data/ alone, in lower case, and under some endings.

local context = require("shared.context")

local ENDINGS = " txt dat json xml csv dem vcd gma mdl phy vvd vtx ani vtf vmt png jpg jpeg mp3 wav ogg "
local SEARCH_PATHS = { DATA = "data/", GAME = "", MOD = "", garrysmod = "", LUA = "lua/", lsv = "lua/" }

---@type fun(name: any, search_path: string|boolean?): string, string
local function locate(name, search_path)
  search_path = search_path == true and "GAME" or search_path or "DATA"
  local folder = SEARCH_PATHS[search_path] or SEARCH_PATHS[tostring(search_path):upper()]
  if not folder then error(("the search path %q is not on saved data; use \"DATA\""):format(search_path), 0) end
  name = context.confine(name)
  return (folder .. name:lower()):gsub("/$", ""), ((folder .. name):gsub("/$", ""))
end

---@type fun(name: string): boolean
local function is_writable_name(name)
  local ending = name:lower():match("%.(%w+)$")
  return ending ~= nil and ENDINGS:find(" " .. ending .. " ") ~= nil and not name:find('[":]') and not name:find("  ")
end

---@type fun(glob: string): string
local function glob_pattern(glob)
  return "^" .. glob:lower():gsub("%p", function(mark) return mark == "*" and ".*" or "%" .. mark end) .. "$"
end

---What `file.Open` gives. `save` is nil if it is open for reading.
---@type fun(content: string, save: fun(content: string)?): table
local function handle(content, save)
  local methods, at = {}, 0
  function methods.Size() return #content end
  function methods.Tell() return at end
  function methods.Seek(_, position) at = position end
  function methods.EndOfFile() return at >= #content end
  function methods.Read(_, length)
    local piece = content:sub(at + 1, length and at + length or -1)
    at = at + #piece
    return piece ~= "" and piece or nil
  end
  function methods.ReadLine() return methods.Read(nil, #content:match("^[^\n]*\n?", at + 1)) end
  function methods.Write(_, text)
    text = tostring(text)
    content, at = content:sub(1, at) .. text .. content:sub(at + #text + 1), at + #text
  end
  function methods.Flush()
    if save then save(content) end
  end
  methods.Close = methods.Flush
  return methods
end

---@param disk mapledger.Disk
---@return table
return function(disk)
  local file = {}
  -- An addon may write its defaults as it starts. It can read them back, but they are no part of any restore.
  local unsaved = {} ---@type table<string, string|false>

  ---The game writes names in lower case, but another program may have used capitals.
  ---@type fun(name: any, search_path: any): string
  local function existing(name, search_path)
    local lower, as_given = locate(name, search_path)
    return lower ~= as_given and not disk.stat(lower) and disk.stat(as_given) and as_given or lower
  end

  ---@type fun(name: any, search_path: any): mapledger.Stat?
  local function stat(name, search_path)
    local path = existing(name, search_path)
    local content = unsaved[path]
    if content == nil then return disk.stat(path) end
    return content and { is_folder = false, size = #content, time = 0 } or nil
  end

  ---@type fun(path: string, content: string?)
  local function put(path, content)
    if disk.access == "read" then error("`file` " .. context.READ_ONLY, 0) end
    if disk.access == "start" then
      unsaved[path] = content or false
    else
      unsaved[path] = nil
      if content then disk.files.write(path, content) else disk.files.remove(path) end
    end
  end

  function file.Exists(name, search_path) return stat(name, search_path) ~= nil end
  function file.IsDir(name, search_path) return (stat(name, search_path) or {}).is_folder == true end
  function file.Size(name, search_path) return (stat(name, search_path) or {}).size or -1 end
  function file.Time(name, search_path) return (stat(name, search_path) or {}).time or 0 end
  -- A write makes the folders that it needs.
  function file.CreateDir() end

  function file.Read(name, search_path)
    local path = existing(name, search_path)
    if unsaved[path] ~= nil then return unsaved[path] or nil end
    return not file.IsDir(name, search_path) and disk.files.read(path) or nil
  end

  function file.Write(name, content)
    if type(content) ~= "string" and type(content) ~= "number" then
      error("file.Write needs a string, not " .. type(content), 0)
    end
    if not is_writable_name(name) then return false end
    put(locate(name), tostring(content))
    return true
  end

  function file.Append(name, content)
    return file.Write(name, (file.Read(name) or "") .. content)
  end

  function file.Delete(name)
    if not file.Exists(name) or file.IsDir(name) then return false end
    put(existing(name), nil)
    return true
  end

  function file.Rename(from, to)
    local content = file.Read(from)
    return content ~= nil and not file.Exists(to) and file.Write(to, content) and file.Delete(from)
  end

  function file.Open(name, mode, search_path)
    if mode:find("^r") then
      local content = file.Read(name, search_path)
      return content and handle(content)
    end
    local content = mode:find("^a") and file.Read(name) or ""
    if not file.Write(name, content) then return nil end
    local opened = handle(content, function(written) file.Write(name, written) end)
    opened:Seek(#content)
    return opened
  end

  function file.Find(glob, search_path, sorting)
    local folder, last = glob:match("^(.-)/?([^/]*)$")
    local path, pattern, files, folders = existing(folder, search_path), glob_pattern(last), {}, {}
    for _, name in ipairs(disk.files.list(path)) do
      local found = name:lower():find(pattern) and disk.stat((path == "" and "" or path .. "/") .. name)
      if found then table.insert(found.is_folder and folders or files, name) end
    end
    local order = sorting == "namedesc" and function(a, b) return a > b end or nil
    table.sort(files, order)
    table.sort(folders, order)
    return files, folders
  end

  return file
end
