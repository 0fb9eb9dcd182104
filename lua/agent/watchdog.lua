-- Ends adapter code that would hold up the server or exhaust its memory.
--
-- Once a limit is passed, every instruction of an adapter's raises, so that no `pcall` can keep a loop alive. Other
-- code first gets a moment to return, so that the agent is not cut off halfway through a reply.

-- However high the limits, the server is never held for longer than this without a pause.
local STALL_SECONDS, ATOMIC_SECONDS = 3, 30
local HOOK_INSTRUCTIONS = 20000
local GRACE_SECONDS = 1

---@class mapledger.Watchdog
---@field clock fun(): number
---@field terms { seconds: number, memory: number }
---@field is_adapter fun(source: string): boolean Whether a chunk of this name is an adapter's.
---@field overrun? table Set from when a limit is passed until the next callback starts.
---@field was_raised boolean Whether the overrun has stopped any code.
---@field adapter string Whose code runs.
---@field spent table<string, number>
---@field counted number When time was last added to `spent`.
---@field paused number When the code last offered to pause.
---@field started number When this server step's work began.
---@field patience number When other code than an adapter's is stopped too.
---@field baseline number Kilobytes in use before the request.
---@field hook? function Set while a thread is resumed.
local Watchdog = {}
Watchdog.__index = Watchdog

---@param clock fun(): number
---@param terms { seconds: number, memory: number }
---@param is_adapter fun(source: string): boolean
---@return mapledger.Watchdog
function Watchdog.new(clock, terms, is_adapter)
  return setmetatable({
    clock = clock, terms = terms, is_adapter = is_adapter, adapter = "", spent = {}, was_raised = false,
    baseline = collectgarbage("count"),
  }, Watchdog)
end

function Watchdog:count_time()
  local now = self.clock()
  self.spent[self.adapter], self.counted = (self.spent[self.adapter] or 0) + now - self.counted, now
end

---@param overrun table?
function Watchdog:set_overrun(overrun)
  self.patience, self.overrun = self.clock() + GRACE_SECONDS, overrun
  debug.sethook(self.hook, "", overrun and 1 or HOOK_INSTRUCTIONS)
end

---@param adapter string
function Watchdog:enter(adapter)
  self:count_time()
  if self.was_raised then
    -- The adapter's `finish` needs a moment to save what was done.
    self.spent[self.adapter], self.started = self.terms.seconds - GRACE_SECONDS, self.counted
    self.baseline, self.was_raised = collectgarbage("count"), false
  end
  self.adapter, self.paused = adapter, self.counted
  if self.overrun then self:set_overrun(nil) end
end

---@return string?
function Watchdog:problem()
  self:count_time()
  local seconds, now = self.terms.seconds, self.counted
  if self.spent[self.adapter] > seconds then return ("it ran for longer than its limit of %g s"):format(seconds) end
  if now - self.paused > STALL_SECONDS then
    return ("it held the server for %d s with no ctx.emit or ctx.pause"):format(STALL_SECONDS)
  end
  if now - self.started > ATOMIC_SECONDS then return ("it held the server for %d s"):format(ATOMIC_SECONDS) end
  if (collectgarbage("count") - self.baseline) * 1024 > self.terms.memory then
    return ("it used more than its limit of %d MB of memory"):format(self.terms.memory / 2 ^ 20)
  end
  return nil
end

function Watchdog:check()
  local problem = not self.overrun and self:problem()
  if problem then self:set_overrun({ kind = "limit_exceeded", message = problem }) end
end

---Counts time that was spent waiting, since waiting for ever is an endless loop too.
---@param seconds number
function Watchdog:charge(seconds)
  self.spent[self.adapter] = (self.spent[self.adapter] or 0) + seconds
  self:check()
end

---@param thread thread
---@return function
function Watchdog:new_hook(thread)
  return function()
    local status = coroutine.status(thread)
    if status ~= "running" and status ~= "normal" then return end
    self:check()
    if self.overrun and (self.is_adapter(debug.getinfo(2, "S").source) or self.clock() > self.patience) then
      self.was_raised, self.patience = true, self.clock() + GRACE_SECONDS
      error(self.overrun, 0)
    end
  end
end

---Resumes a coroutine under watch. LuaJIT has one hook for all of them, and another mod's is put back afterwards.
---@param thread thread
---@return boolean worked, any problem
function Watchdog:resume(thread)
  local hook, mask, count = debug.gethook()
  self.started, self.hook = self.clock(), self:new_hook(thread)
  self.counted, self.paused = self.started, self.started
  self:set_overrun(self.overrun)
  local worked, problem = coroutine.resume(thread)
  if type(hook) == "function" then debug.sethook(hook, mask, count) else debug.sethook() end
  self:count_time()
  return worked, problem
end

return Watchdog
