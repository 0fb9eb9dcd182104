-- Runs adapter code so that whatever it raises comes back as a failure that says where it happened.

---Lua keeps an error's position nowhere but in its text. This decides only how a message is worded.
---@type fun(message: string): boolean
local function has_position(message)
  return message:find("^[^\n]-%.lua:%d+:") ~= nil
end

---@param problem any
---@param place string?
---@return mapledger.Failure
local function describe(problem, place)
  if type(problem) == "table" and type(rawget(problem, "kind")) == "string" then
    local function text(value) return type(value) == "string" and value or nil end
    local message = text(problem.message) or problem.kind
    return { kind = problem.kind, message = message, path = text(problem.path), id = text(problem.id) }
  end
  local printable, message = pcall(tostring, problem)
  message = printable and type(message) == "string" and message or "an error that cannot be shown"
  -- Errors from `ctx` and from `error(message, 0)` come with no position of their own.
  if place and not has_position(message) then message = place .. ": " .. message end
  return { kind = "adapter_failed", message = message }
end

---@param platform mapledger.Platform
---@param site { adapter: string, callback: string, id: string? }
---@param work fun(): any, any
---@return mapledger.Failure? failure
---@return any ... What `work` returned.
return function(platform, site, work)
  local place
  platform.enter(site.adapter)
  local worked, first, second = xpcall(work, function(problem)
    place = platform.locate()
    return problem
  end)
  if worked then return nil, first, second end
  platform.check_limits(first)
  local failure = describe(first, place)
  failure.adapter, failure.callback, failure.id = site.adapter, site.callback, failure.id or site.id
  return failure
end
