-- Builds the `ctx` that callbacks get. What differs between the host and the games is in the platform.

local json = require("shared.json")
local provenance = require("shared.provenance")

local MAX_WARNINGS, MAX_WARNING_BYTES = 100, 1000

local context = {}

---The name under which an adapter's layout travels among its resources.
context.LAYOUT = "(layout)"

context.READ_ONLY = "cannot be used here: only create, update, remove, set and finish may write"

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
context.confine = confine

---@type fun(name: string, rule: string): function
local function forbidden(name, rule)
  return function() error(("ctx.%s %s"):format(name, rule), 0) end
end

---@type fun(files: mapledger.Files, writable: boolean): mapledger.Files
local function confined_files(files, writable)
  local read_only = context.READ_ONLY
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

---`ctx.warn`. What it sends is kept until the command ends, so a loop must not be able to send without end.
---@type fun(platform: mapledger.Platform, adapter: string): fun(message: any)
local function warner(platform, adapter)
  local sent, count = {}, 0
  return function(message)
    if count > MAX_WARNINGS then return end
    message = tostring(message)
    if #message > MAX_WARNING_BYTES then message = message:sub(1, MAX_WARNING_BYTES) .. "..." end
    if sent[message] then return end
    sent[message], count = true, count + 1
    if count > MAX_WARNINGS then message = ("its warnings after the first %d are left out"):format(MAX_WARNINGS) end
    message = adapter .. ": " .. message
    platform.send("warning")
    platform.send(message)
  end
end

---@type fun(bytes: string?): mapledger.Blob?
local function blob(bytes)
  if bytes == nil then return nil end
  if type(bytes) ~= "string" then error("ctx.blob needs a string, not " .. type(bytes), 0) end
  return { blob = bytes }
end

---A context outside of `capture` and of any plan. Capturing and applying each add their part.
---@param platform mapledger.Platform
---@param request mapledger.Request
---@param adapter string
---@param writable boolean
---@return mapledger.Context
function context.new(platform, request, adapter, writable)
  local files, decode = provenance(platform, confined_files(platform.files, writable))
  return {
    map = request.map,
    session = request.session,
    live = platform.live or request.as_live ~= nil and request.as_live[adapter] == true,
    options = request.options[adapter] or {},
    recover = false,
    state = {},
    emit = forbidden("emit", "works only in capture"),
    cover = forbidden("cover", "works only in capture"),
    nothing_saved = function() end,
    keep_layout = forbidden("keep_layout", "works only in capture"),
    layout = (request.layouts or {})[adapter] or {},
    resolve = function(id) return context.local_id(id) or id end,
    planned = function() return false end,
    wait = platform.wait,
    pause = platform.pause,
    warn = warner(platform, adapter),
    files = files,
    sql = function(query, ...)
      if type(query) ~= "string" then error("ctx.sql needs a query, not " .. type(query), 0) end
      return platform.sql(writable, query, ...)
    end,
    blob = blob,
    json = { decode = decode, encode = json.encode, null = json.null },
  }
end

return context
