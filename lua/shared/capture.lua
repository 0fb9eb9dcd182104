-- Captures one adapter: its records as they are emitted, then its cover and its resources.

local attempt = require("shared.attempt")
local context = require("shared.context")
local wire = require("shared.wire")

---@param platform mapledger.Platform
---@param ctx mapledger.Context
---@param adapter mapledger.Adapter
---@return table[]? cover
local function emit_records(platform, ctx, adapter)
  local send, pause, closed_emit, closed_cover = platform.send, platform.pause, ctx.emit, ctx.cover
  local cover, rejected, finished

  function ctx.emit(record)
    if finished then closed_emit(record) end
    if type(record) ~= "table" then
      rejected = { kind = "invalid_record", message = "ctx.emit needs a table, not " .. type(record) }
      error(rejected, 0)
    end
    local sent, problem = pcall(send, record)
    if not sent then
      if type(problem) == "table" then problem.id, problem.record = context.local_id(record.localId), record end
      rejected = problem
      error(problem, 0)
    end
    pause()
  end

  function ctx.cover(min, max)
    cover = cover or {}
    if min == nil and max == nil then return end
    -- Copied, because a loop may reuse its corners.
    local function corner(point)
      if type(point) == "string" then return point end
      return point and { point.x or point[1], point.y or point[2], point.z or point[3] }
    end
    cover[#cover + 1] = { min = corner(min), max = corner(max) }
  end

  local returned = adapter.capture(ctx) --[[@as any]]
  finished, ctx.cover = true, closed_cover
  -- An adapter that catches a rejection must not get a Version that lacks the object.
  if rejected then error(rejected, 0) end
  if type(returned) == "table" then error({ kind = "returned_records", message = "capture returned a table" }, 0) end
  return cover
end

---@param platform mapledger.Platform
---@param request mapledger.Request
---@param adapter mapledger.Adapter
---@return mapledger.Failure?
return function(platform, request, adapter)
  local ctx = context.new(platform, request, adapter.id, false)
  local function run(callback, id, work)
    return attempt(platform, { adapter = adapter.id, callback = callback, id = id }, work)
  end

  local layout = {}
  function ctx.keep_layout(name, value) layout[name] = value end

  function ctx.nothing_saved(source)
    source = source == nil and "its source" or tostring(source)
    platform.send("unsaved")
    platform.send(source)
  end

  platform.send("adapter")
  platform.send(adapter.id)
  local failure = adapter.ready and run("ready", nil, function()
    local ready, reason = adapter.ready(ctx)
    if not ready then error({ kind = "not_ready", message = reason or "it gave no reason" }, 0) end
  end)
  if failure then return failure end

  failure = run("capture", nil, function()
    local cover = emit_records(platform, ctx, adapter)
    if cover then
      wire.encode(cover)
      platform.send("cover")
      platform.send(cover)
    end
    if next(layout) ~= nil then
      wire.encode(layout)
      platform.send("resource " .. context.LAYOUT)
      platform.send(layout)
    end
  end)
  if failure then return failure end

  local names = {}
  for name in pairs(adapter.resources or {}) do names[#names + 1] = name end
  table.sort(names)
  for _, name in ipairs(names) do
    failure = run("get", name, function()
      local value = adapter.resources[name].get(ctx)
      if value == nil then return end
      wire.encode(value) -- Refuses here, before the event's name is in the reply.
      platform.send("resource " .. name)
      platform.send(value)
    end)
    if failure then return failure end
  end
  return nil
end
