-- Ends adapter code that would hold up the server or exhaust its memory.

-- However high the limits, the server is never held for longer than this without a pause.
local STALL_SECONDS, ATOMIC_SECONDS = 3, 30
local HOOK_INSTRUCTIONS = 20000

---@class mapledger.Watchdog
---@field clock fun(): number
---@field terms mapledger.Terms
---@field overrun? table Set from when a limit is passed until the next callback starts.
---@field adapter string Whose code runs.
---@field spent table<string, number>
---@field counted number When time was last added to `spent`.
---@field paused number When the code last offered to pause.
---@field started number When this server step's work began.
---@field baseline number Kilobytes in use before the request.
local Watchdog = {}
Watchdog.__index = Watchdog

---@type fun(clock: (fun(): number), terms: mapledger.Terms): mapledger.Watchdog
function Watchdog.new(clock, terms)
  local self = { clock = clock, terms = terms, adapter = "", spent = {}, baseline = collectgarbage("count") }
  return setmetatable(self, Watchdog)
end

function Watchdog:count_time()
  local now = self.clock()
  self.spent[self.adapter], self.counted = (self.spent[self.adapter] or 0) + now - self.counted, now
end

---@param adapter string
function Watchdog:enter(adapter)
  self:count_time()
  self.adapter, self.overrun, self.paused = adapter, nil, self.counted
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

---Raises if a limit is passed.
function Watchdog:check()
  local problem = self:problem()
  if not problem then return end
  -- The agent's own code needs a moment to report it, and the adapter's `finish` one to save what was done.
  self.spent[self.adapter], self.paused, self.started = self.terms.seconds - 1, self.counted, self.counted
  self.baseline = collectgarbage("count")
  self.overrun = { kind = "limit_exceeded", message = problem }
  error(self.overrun, 0)
end

---Counts time that was spent waiting, since waiting for ever is an endless loop too.
---@param seconds number
function Watchdog:charge(seconds)
  self.spent[self.adapter] = (self.spent[self.adapter] or 0) + seconds
  self:check()
end

---Resumes a coroutine under watch. LuaJIT has one hook for all of them, and another mod's is put back afterwards.
---@param thread thread
---@return boolean worked, any problem
function Watchdog:resume(thread)
  local hook, mask, count = debug.gethook()
  self.started = self.clock()
  self.counted, self.paused = self.started, self.started
  debug.sethook(function()
    local status = coroutine.status(thread)
    if status == "running" or status == "normal" then self:check() end
  end, "", HOOK_INSTRUCTIONS)
  local worked, problem = coroutine.resume(thread)
  if type(hook) == "function" then debug.sethook(hook, mask, count) else debug.sethook() end
  self:count_time()
  return worked, problem
end

return Watchdog
