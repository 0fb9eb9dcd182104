-- The requests with which `check` and a dry run try adapters out.

local attempt = require("shared.attempt")
local clock = require("host.clock")
local context = require("shared.context")
local deserialize = require("host.luanti.deserialize")
local provoke = require("host.provoke")
local wire = require("shared.wire")

---Calls `upgrade` with a record of today, which it may well trip over. What tells is whether it looks at the record.
---@param platform mapledger.Platform
---@param adapter mapledger.Adapter
---@param record mapledger.Record
---@param from integer
---@return boolean has_looked
---@return mapledger.Failure?
local function watch_upgrade(platform, adapter, record, from)
  local has_looked = false
  local watched = setmetatable({}, {
    __index = function(_, key)
      has_looked = true
      return record[key]
    end,
    __newindex = function() has_looked = true end,
  })
  local site = { adapter = adapter.id, callback = "upgrade", id = record.localId }
  local failure, returned = attempt(platform, site, function() return adapter.upgrade(watched, from) end)
  return has_looked or type(returned) == "table" and returned ~= watched, failure
end

---@param runner mapledger.Runner
---@param fixture mapledger.Source?
return function(runner, fixture)
  local operations, platform = runner.operations, runner.platform

  function operations.provoke(_, request)
    provoke.set(request.conditions)
    local site = { adapter = fixture and fixture.name or "timers", callback = "a timer" }
    return request.timers and attempt(platform, site, clock.run_timers) or nil
  end

  ---Sends what `read` gives for each record's id, or a refusal for nil.
  function operations.read(_, request)
    local ctx = context.new(platform, request, request.adapter, false)
    return runner:rewrite(request, function(adapter, record)
      local found = adapter.read(ctx, record.localId)
      if not found then platform.send("refused") end
      platform.send(type(found) == "table" and found or tostring(found))
    end)
  end

  function operations.deserialize(_, request)
    local value = deserialize(request.text)
    if value == nil or not pcall(wire.encode, value) then return end
    platform.send("answer")
    platform.send(value)
  end

  ---Answers whether `upgrade` looks at the record. It fails for an error that no record could have avoided.
  function operations.watch_upgrade(_, request)
    local adapter = runner.adapters[request.adapter]
    local has_looked, failure = watch_upgrade(platform, adapter, request.records[1], request.from)
    if failure and (failure.hint or not has_looked) then return failure end
    platform.send("answer")
    platform.send(has_looked)
  end
end
