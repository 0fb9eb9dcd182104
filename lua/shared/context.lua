-- Builds the `ctx` that callbacks get. What differs between the host and the games is in the platform.

local json = require("shared.json")

local context = {}

---A localId as the text that it is stored as.
---@param id any
---@return string?
function context.local_id(id)
  if type(id) == "number" and id % 1 == 0 and math.abs(id) <= 2 ^ 53 then return ("%.0f"):format(id + 0) end
  return type(id) == "string" and id ~= "" and id or nil
end

---@param path any
---@return string # The path with forward slashes and no `.` or `..`.
local function confine(path)
  if type(path) ~= "string" then error("a path must be a string, not " .. type(path), 0) end
  local outside = path:find("^[/\\]") or path:find("[%z:]")
  local parts = {}
  for part in path:gmatch("[^/\\]+") do
    if part == ".." then
      outside = outside or not table.remove(parts)
    elseif part ~= "." then
      parts[#parts + 1] = part
    end
  end
  if outside then error(("%q is outside the world's folder; give a path relative to it"):format(path), 0) end
  return table.concat(parts, "/")
end

---@type fun(name: string, rule: string): function
local function forbidden(name, rule)
  return function() error(("ctx.%s %s"):format(name, rule), 0) end
end

---@type fun(files: mapledger.Files, writable: boolean): mapledger.Files
local function confined_files(files, writable)
  local read_only = "cannot be used here: only create, update, remove, set and finish may write"
  return {
    read = function(path) return files.read(confine(path)) end,
    list = function(folder)
      local names = files.list(confine(folder or ""))
      table.sort(names)
      return names
    end,
    write = not writable and forbidden("files.write", read_only) or function(path, content)
      if type(content) ~= "string" then error("ctx.files.write needs a string, not " .. type(content), 0) end
      files.write(confine(path), content)
    end,
    remove = not writable and forbidden("files.remove", read_only) or function(path) files.remove(confine(path)) end,
  }
end

---A context outside of `capture` and with no bindings. Capturing and applying each add their part.
---@param platform mapledger.Platform
---@param request mapledger.Request
---@param adapter string
---@param writable boolean
---@return mapledger.Context
function context.new(platform, request, adapter, writable)
  return {
    map = request.map,
    session = request.session,
    live = platform.live,
    options = request.options[adapter] or {},
    recover = false,
    state = {},
    emit = forbidden("emit", "works only in capture"),
    cover = forbidden("cover", "works only in capture"),
    resolve = function(id) return context.local_id(id) or id end,
    planned = function() return false end,
    wait = platform.wait,
    pause = platform.pause,
    warn = function(message)
      message = adapter .. ": " .. tostring(message)
      platform.send("warning")
      platform.send(message)
    end,
    files = confined_files(platform.files, writable),
    sql = function(query, ...)
      if type(query) ~= "string" then error("ctx.sql needs a query, not " .. type(query), 0) end
      return platform.sql(writable, query, ...)
    end,
    json = { decode = json.decode, encode = json.encode, null = json.null },
  }
end

return context
