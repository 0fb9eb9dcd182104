-- Runs adapter code so that whatever it raises comes back as a failure that says where it happened.

local kind_of = require("shared.geometry").type

local SHOWN_DEPTH, SHOWN_MEMBERS = 6, 200

---Lua keeps an error's position nowhere but in its text. This decides only how a message is worded.
---@type fun(message: string): boolean
local function has_position(message)
  return message:find("^[^\n]-%.lua:%d+:") ~= nil
end

---A copy of a record that can be sent whatever it holds, and that is small enough to read.
---@type fun(value: any, depth: integer, room: { members: integer }): any
local function sendable(value, depth, room)
  local kind = kind_of(value)
  if kind == "string" or kind == "number" or kind == "boolean" or kind == "Vector" or kind == "Angle" then
    return value
  end
  if kind ~= "table" or depth > SHOWN_DEPTH then return "<" .. kind .. ">" end
  local copy = {}
  for key, member in next, value do
    if room.members == 0 then break end
    room.members = room.members - 1
    local is_plain = type(key) == "string" or type(key) == "number"
    copy[is_plain and key or "<" .. type(key) .. ">"] = sendable(member, depth + 1, room)
  end
  return copy
end

---@param problem any
---@param frames mapledger.Frame[]
---@return mapledger.Failure
local function describe(problem, frames)
  if type(problem) == "table" and type(rawget(problem, "kind")) == "string" then
    local function text(value) return type(value) == "string" and value or nil end
    local message = text(problem.message) or problem.kind
    local path, id = text(problem.path), text(problem.id)
    return { kind = problem.kind, message = message, path = path, id = id, record = problem.record }
  end
  local printable, message = pcall(tostring, problem)
  message = printable and type(message) == "string" and message or "an error that cannot be shown"
  -- Errors from `ctx` and from `error(message, 0)` come with no position of their own.
  if frames[1] and not has_position(message) then message = frames[1].place .. ": " .. message end
  return { kind = "adapter_failed", message = message }
end

---@param platform mapledger.Platform
---@param site { adapter: string, callback: string, id: string?, record: table? }
---@param work fun(): any, any
---@return mapledger.Failure? failure
---@return any ... What `work` returned.
return function(platform, site, work)
  local frames = {}
  platform.enter(site.adapter)
  local worked, first, second = xpcall(work, function(problem)
    frames = platform.trace()
    return problem
  end)
  if worked then return nil, first, second end
  platform.check_limits(first)
  local failure = describe(first, frames)
  local record = failure.record or site.record
  failure.adapter, failure.callback, failure.id = site.adapter, site.callback, failure.id or site.id
  failure.frames, failure.record = frames, record and sendable(record, 1, { members = SHOWN_MEMBERS })
  failure.hint = platform.hint and platform.hint(failure.message)
  return failure
end
