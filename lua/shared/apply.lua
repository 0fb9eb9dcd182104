-- Runs a plan's steps in order and reports each as it ends.

local attempt = require("shared.attempt")
local context = require("shared.context")

---One adapter's part in an apply.
---@class mapledger.Applier
---@field adapter mapledger.Adapter
---@field ctx mapledger.Context
---@field present table<string, string|false> Recorded localId to the world's. False if only a stranger has it.
---@field unborn table<string, boolean> The recorded ids of the objects that are yet to be created.
---@field renamed table<string, string> The id that an object had when the plan was made, to the one an update gave it.
---@field planned table<string, boolean>
---@field resolved table<string, boolean> The ids that the running callback asked for, and that have or may get another.
---@field overran? boolean Whether it hit a limit, which its other steps would only hit again.
---@field last integer The index of its last step.

---@type fun(platform: mapledger.Platform, request: mapledger.Request, adapter: mapledger.Adapter): mapledger.Applier
local function new_applier(platform, request, adapter)
  local ctx = context.new(platform, request, adapter.id, true)
  local self = {
    adapter = adapter, ctx = ctx, present = request.present[adapter.id] or {}, resolved = {}, last = 0,
    planned = request.reserved and request.reserved[adapter.id] or {}, renamed = {}, unborn = {},
  }
  local as_text = ctx.resolve
  ctx.recover = request.recover[adapter.id] == true
  function ctx.planned(id) return self.planned[as_text(id)] == true end
  function ctx.resolve(id)
    id = as_text(id)
    if self.present[id] == false then
      error(("ctx.resolve: %s is gone, and another object has its id; restore it too"):format(id), 0)
    end
    local present = self.present[id] or id
    if present ~= id or self.unborn[id] then self.resolved[id] = true end
    return present
  end
  return self
end

---@param platform mapledger.Platform
---@param self mapledger.Applier
---@param step mapledger.Step
---@return string? # The id that the object has now.
local function perform(platform, self, step)
  local adapter, ctx, record, current = self.adapter, self.ctx, step.record, step.current
  if step.op == "set" then
    local set = step.id == context.LAYOUT and adapter.rebuild or adapter.resources[step.id].set
    assert(set)(ctx, step.value)
    return nil
  end
  local id = (current or record --[[@as mapledger.Record]]).localId
  if current then current.parent = self.renamed[current.parent] or current.parent end
  if platform.guard and adapter.read then platform.guard(step, adapter.read(ctx, id), adapter.angles) end
  if not record then
    adapter.remove(ctx, current --[[@as mapledger.Record]])
    return nil
  end

  record.parent = self.present[record.parent] or record.parent
  local returned = adapter[step.op](ctx, record, current)
  -- `return true` and a tail call's result are common and mean nothing; `return false` would hide a failure.
  if returned == false then error(step.op .. " returned false; to fail a step, raise an error", 0) end
  if type(returned) == "string" or type(returned) == "number" then
    id = context.local_id(returned) or error(("%s returned %q, which is no localId"):format(step.op, returned), 0)
  end
  self.present[step.id], self.unborn[step.id] = id, nil
  if current then self.renamed[current.localId] = id end
  return id
end

---@param platform mapledger.Platform
---@param request mapledger.Request
---@param adapters table<string, mapledger.Adapter>
return function(platform, request, adapters)
  local steps = request.steps or {}
  local appliers, worked = {}, {} ---@type table<string, mapledger.Applier>, boolean[]
  for index, step in ipairs(steps) do
    local applier = appliers[step.adapter] or new_applier(platform, request, adapters[step.adapter])
    appliers[step.adapter], applier.last, applier.planned[step.id] = applier, index, true
    if step.op == "create" then applier.unborn[step.id] = true end
    if step.record then applier.planned[step.record.localId] = true end
    platform.pause()
  end

  local function report(event, applier, callback, index, work)
    local step = steps[index] or {}
    local record = step.record or step.current
    local site = { adapter = applier.adapter.id, callback = callback, id = step.id, record = record }
    applier.resolved = {}
    local failure, id = attempt(platform, site, work)
    applier.overran = applier.overran or failure ~= nil and failure.kind == "limit_exceeded"
    platform.send(event)
    platform.send({ adapter = site.adapter, index = index, id = id, failure = failure, resolved = applier.resolved })
    return not failure
  end

  for index, step in ipairs(steps) do
    local applier, ready = appliers[step.adapter], true
    for _, needed in ipairs(step.needs) do ready = ready and worked[needed] end
    -- A game may free what it removed only when the server step ends.
    if step.op ~= "remove" and index > 1 and steps[index - 1].op == "remove" then platform.wait() end
    platform.pause()

    ready = ready and not applier.overran and not (platform.is_abandoned and platform.is_abandoned())
    worked[index] = ready and report("step", applier, step.op, index, function()
      return perform(platform, applier, step)
    end)
    -- Saved data is all or nothing, so there is no use in going on.
    if not worked[index] and not platform.live then return end
    if index == applier.last then
      local finished = report("finished", applier, "finish", nil, function()
        if applier.adapter.finish then applier.adapter.finish(applier.ctx) end
      end)
      if not finished and not platform.live then return end
    end
  end
  platform.wait()
end
