-- Loads a world's adapters and answers requests with them. The host and the agent both run this.
--
-- A reply is a stream of values: a table is a record of the adapter last named, and a string names an
-- event whose payload follows. The last event is "done" or "failed". See docs/protocol.md.

local apply = require("shared.apply")
local attempt = require("shared.attempt")
local capture = require("shared.capture")
local context = require("shared.context")
local wire = require("shared.wire")

---@class mapledger.Runner
---@field platform mapledger.Platform
---@field adapters table<string, mapledger.Adapter>
---@field outlines table[] What each file returned, for the Rust side to judge.
---@field failure? mapledger.Failure Why a file did not load.
local Runner = {}
Runner.__index = Runner

---A definition with its functions listed by name, since they cannot be sent.
---@param definition table
---@return { values: table, functions: table }
local function outline(definition)
  local values, functions = {}, {}
  for key, value in pairs(definition) do
    if type(value) == "function" then functions[key] = true else values[key] = value end
  end
  return { values = values, functions = functions }
end

---@param source mapledger.Source
function Runner:load(source)
  if not source.chunk then error(source.problem, 0) end
  local adapter = source.chunk()
  if type(adapter) ~= "table" then error("the file must return the adapter's table, not " .. type(adapter), 0) end
  local described = outline(adapter)
  if type(adapter.resources) == "table" then
    described.values.resources = {}
    for name, resource in pairs(adapter.resources) do
      described.values.resources[name] = type(resource) == "table" and outline(resource) or type(resource)
    end
  end
  wire.encode(described.values)
  self.outlines[#self.outlines + 1] = { file = source.name, outline = described }
  if type(adapter.id) == "string" then self.adapters[adapter.id] = adapter end
end

---Runs each adapter file. A file that fails is reported in answer to every request.
---@param platform mapledger.Platform
---@param sources mapledger.Source[]
---@return mapledger.Runner
function Runner.new(platform, sources)
  local self = setmetatable({ platform = platform, adapters = {}, outlines = {} }, Runner)
  for _, source in ipairs(sources) do
    self.failure = self.failure
      or attempt(platform, { adapter = source.name, callback = "load" }, function() self:load(source) end)
  end
  return self
end

---@alias mapledger.Operation fun(self: mapledger.Runner, request: mapledger.Request): mapledger.Failure?

local operations = {}
Runner.operations = operations

---@type mapledger.Operation
function operations.describe(self)
  for _, described in ipairs(self.outlines) do
    self.platform.send("definition")
    self.platform.send(described)
  end
end

---@type mapledger.Operation
function operations.capture(self, request)
  for _, id in ipairs(request.adapters) do
    local failure = capture(self.platform, request, self.adapters[id])
    if failure then return failure end
  end
end

---@type mapledger.Operation
function operations.apply(self, request)
  apply(self.platform, request, self.adapters)
end

---Passes each of the request's records through a callback, and sends what comes out.
---@param request mapledger.Request
---@param rewrite fun(adapter: mapledger.Adapter, record: mapledger.Record)
---@return mapledger.Failure?
function Runner:rewrite(request, rewrite)
  local platform, adapter = self.platform, self.adapters[request.adapter]
  platform.send("adapter")
  platform.send(adapter.id)
  for _, record in ipairs(request.records) do
    local site = { adapter = adapter.id, callback = request.op, id = record.localId, record = record }
    local failure = attempt(platform, site, function() rewrite(adapter, record) end)
    if failure then return failure end
    platform.pause()
  end
end

---@type mapledger.Operation
function operations.upgrade(self, request)
  return self:rewrite(request, function(adapter, record)
    local upgraded = adapter.upgrade(record, request.from)
    self.platform.send(type(upgraded) == "table" and upgraded or record)
  end)
end

---@type mapledger.Operation
function operations.place(self, request)
  local ctx = context.new(self.platform, request, request.adapter, false)
  return self:rewrite(request, function(adapter, record)
    local placed, reason = adapter.place(ctx, record, request.placement)
    if placed == false then self.platform.send("refused") end
    self.platform.send(placed == false and tostring(reason) or type(placed) == "table" and placed or record)
  end)
end

---@type mapledger.Operation
function operations.adapt(self, request)
  local ctx = context.new(self.platform, request, request.adapter, false)
  ctx.recover = request.recover[request.adapter]
  return self:rewrite(request, function(adapter, record)
    local adapted, reason = adapter.adapt(ctx, record)
    if adapted == false or adapted == nil and reason ~= nil then
      self.platform.send("refused")
      self.platform.send(tostring(reason or "the adapter gave no reason"))
    else
      self.platform.send(type(adapted) == "table" and adapted or record)
    end
  end)
end

---@type mapledger.Operation
function operations.maps(self, request)
  local adapter, ctx = self.adapters[request.adapter], context.new(self.platform, request, request.adapter, false)
  return (attempt(self.platform, { adapter = adapter.id, callback = "maps" }, function()
    local maps = adapter.maps(ctx) or {}
    wire.encode(maps)
    self.platform.send("answer")
    self.platform.send(maps)
  end))
end

---@param request mapledger.Request
function Runner:answer(request)
  local failure = self.failure or operations[request.op](self, request)
  self.platform.send(failure and "failed" or "done")
  self.platform.send(failure or {})
end

return Runner
