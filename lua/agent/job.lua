-- One request, run in slices of a server step's budget, with its reply streamed out as it grows.

local Watchdog = require("agent.watchdog")
local unwire = require("agent.unwire")
local wire = require("shared.wire")

local PIECE_BYTES = 2 ^ 20
local HEARTBEAT_SECONDS = 0.5
local MAX_PRINTED_LINES, MAX_PRINTED_BYTES = 1000, 4000
local WAKE_SECONDS, RECEIPT_SECONDS = 5, 10

---@class mapledger.Job
---@field id string
---@field game mapledger.Game
---@field spool mapledger.Spool
---@field terms mapledger.Terms
---@field watchdog mapledger.Watchdog
---@field request? mapledger.Request Nil until it is decoded.
---@field thread thread
---@field pending string[] Encoded values that are not written yet.
---@field pending_bytes integer
---@field part integer The number of the last part of the reply.
---@field written number When that was written.
---@field deadline number When this slice is to end.
---@field is_abandoned boolean
---@field is_sliced boolean
---@field is_running boolean False between slices, when an adapter's timer or hook may run.
---@field printed integer How many lines the adapters have printed.
local Job = {}
Job.__index = Job

---@param game mapledger.Game
---@param spool mapledger.Spool
---@param incoming mapledger.Incoming
---@param answer fun(request: mapledger.Request)
---@param is_adapter fun(source: string): boolean
---@return mapledger.Job
function Job.new(game, spool, incoming, answer, is_adapter)
  local terms, at = unwire(incoming.file, incoming.start, game, function() end)
  if type(terms) ~= "table" then error("the request makes no sense", 0) end
  local self = setmetatable({
    id = incoming.id, game = game, spool = spool, terms = terms,
    watchdog = Watchdog.new(game.clock, terms, is_adapter),
    pending = {}, pending_bytes = 0, part = 0, written = 0, deadline = 0, is_abandoned = false, is_sliced = false,
    is_running = false, printed = 0,
  }, Job)
  self.thread = coroutine.create(function()
    self.request = unwire(incoming.file, at, game, function() self:pause() end)
    if self:is_writing() then self:prepare_to_write() end
    if not self.is_abandoned then answer(self.request) end
  end)
  return self
end

---A lease outlives a killed host by seconds. One that takes the first part of the reply is still there.
function Job:prepare_to_write()
  local started = self.game.clock()
  while not self.is_abandoned and not self.spool:is_acknowledged(self.id) do
    if self.game.clock() - started > RECEIPT_SECONDS then error("the host does not take the reply", 0) end
    self:yield()
  end
  if self.game.keep_awake and not self.is_abandoned then
    self.game.keep_awake(true)
    self:wait()
  end
end

---@return boolean
function Job:is_writing()
  return self.request ~= nil and (self.request.op == "apply" or self.request.op == "write_nodes")
end

---@param kind "more"|"last"|"declined"|"dropped"
---@param content? string In place of what is pending.
function Job:flush(kind, content)
  content = content or table.concat(self.pending)
  self.pending, self.pending_bytes, self.part, self.written = {}, 0, self.part + 1, self.game.clock()
  if not self.is_abandoned then self.spool:reply(self.id, self.part, kind, content) end
end

function Job:check_lease()
  if self.is_abandoned or self.spool:is_leased(self.id) then return end
  self:flush("dropped", "the host stopped renewing its lease")
  self.is_abandoned = true
end

---Tells the host what there is to tell, or that the agent is still there.
function Job:keep_in_touch()
  if self.spool:is_behind(self.id) then return end
  if self.pending_bytes > 0 or self.game.clock() - self.written > HEARTBEAT_SECONDS then self:flush("more") end
end

---@param value any
function Job:send(value)
  local bytes = wire.encode(value)
  self.pending[#self.pending + 1], self.pending_bytes = bytes, self.pending_bytes + #bytes
end

---@param line string
function Job:print(line)
  self.printed = self.printed + 1
  if self.printed > MAX_PRINTED_LINES + 1 then return end
  if self.printed > MAX_PRINTED_LINES then line = "(the lines after these are left out)" end
  self:send("print")
  self:send(#line > MAX_PRINTED_BYTES and line:sub(1, MAX_PRINTED_BYTES) .. "..." or line)
end

---Returns in a later server step. False inside an adapter's own coroutine or a C function, which cannot.
---@return boolean
function Job:yield()
  local yielded = coroutine.running() == self.thread and pcall(coroutine.yield)
  if yielded and not self.is_sliced and self.request and self.request.op == "capture" then
    self.is_sliced = true
    self:send("sliced")
    self:send(true)
  end
  return yielded
end

function Job:pause()
  local now = self.game.clock()
  self.watchdog.paused = now
  if now < self.deadline or not (self.request and self.request.atomic) and self:yield() then return end
  if self.pending_bytes > PIECE_BYTES or now - self.written > HEARTBEAT_SECONDS then self:flush("more") end
end

---Returns once the world has been simulated for a step. A capture does not wake a server, so any step will do.
---@return number seconds
function Job:wait()
  local ticks, started = self.game.ticks(), self.game.clock()
  repeat
    if not self:yield() then error("ctx.wait cannot pause inside a coroutine or a sort", 0) end
    if self.game.clock() - started > WAKE_SECONDS and self.game.ticks() == ticks then
      error("the server does not wake from hibernation", 0)
    end
  until self.game.ticks() ~= ticks or not self:is_writing()
  return self.game.clock() - started
end

---Runs one slice.
---@param started number When the agent's work in this server step began.
---@return boolean is_over
function Job:run(started)
  -- Nothing more is done while the host cannot be told of it.
  if self.spool:is_behind(self.id) and not self.is_abandoned then return false end
  -- Writing the reply is part of the step, so some of the budget is left for it.
  self.deadline = started + self.terms.budget * 0.95
  self.is_running = true
  local worked, problem = self.watchdog:resume(self.thread)
  self.is_running = false
  if worked and coroutine.status(self.thread) ~= "dead" then return false end
  if worked then
    self:flush("last")
  else
    self:flush("more")
    self:flush("dropped", tostring(type(problem) == "table" and problem.message or problem))
  end
  return true
end

return Job
