-- Time in the host. It is the real clock until `check` sets a virtual one, and timers run only when told to.

-- Midday on a Wednesday, far from every boundary, so that a jump crosses only those that it is meant to.
local VIRTUAL_EPOCH = 1781697600
local TICK = 0.015
local MAX_REPEATS, MAX_RUNS = 3, 1000
local PATIENT_READS = 100000

local clock = {}

local reads = 0
local skipped = 0 -- Seconds that the real clock has been put forward.
local virtual ---@type number? Seconds since the virtual server started.
local timers = {} ---@type { name: any, due: number, delay: number, left: number, callback: function }[]

---@return number
local function uptime()
  if not virtual then return os.clock() + skipped end
  -- Code that waits for the clock must see it move in the end.
  reads = reads + 1
  return virtual + math.max(0, reads - PATIENT_READS) * TICK
end

---@return integer
local function now()
  return virtual and VIRTUAL_EPOCH + math.floor(uptime()) or os.time()
end

local timer = {}

---@type fun(name: any): integer?
local function find(name)
  for index, entry in ipairs(timers) do
    if entry.name == name then return index end
  end
  return nil
end

---@type fun(name: any): boolean
function timer.Exists(name)
  return find(name) ~= nil
end

---@type fun(name: any)
function timer.Remove(name)
  if timer.Exists(name) then table.remove(timers, find(name)) end
end

---@type fun(name: any, delay: number, repetitions: integer, callback: function)
function timer.Create(name, delay, repetitions, callback)
  timer.Remove(name)
  local left = repetitions > 0 and repetitions or MAX_REPEATS
  timers[#timers + 1] = { name = name, due = uptime() + delay, delay = delay, left = left, callback = callback }
end

---@type fun(delay: number, callback: function)
function timer.Simple(delay, callback)
  timer.Create({}, delay, 1, callback)
end

clock.globals = {
  CurTime = uptime,
  RealTime = uptime,
  SysTime = uptime,
  FrameNumber = function() return math.floor(uptime() / TICK) end,
  FrameTime = function() return TICK end,
  timer = timer,
  os = {
    clock = uptime,
    difftime = os.difftime,
    time = function(date) return date and os.time(date) or now() end,
    date = function(format, time) return os.date(format or "%c", time or now()) end,
  },
}

---@param seconds number
function clock.set(seconds)
  virtual, reads = seconds, 0
end

---Runs every timer in the order in which they fall due. One that repeats for ever runs a few times.
function clock.run_timers()
  for _ = 1, MAX_RUNS do
    local first = timers[1]
    if not first then return end
    for _, entry in ipairs(timers) do
      if entry.due < first.due then first = entry end
    end
    first.due, first.left = first.due + first.delay, first.left - 1
    if first.left <= 0 then timer.Remove(first.name) end
    first.callback()
  end
end

---Runs `work`, and then at once the timers that it has set.
---@param work function
function clock.hurry(work)
  local earlier = timers
  timers = {}
  work()
  for _, entry in ipairs(timers) do skipped = math.max(skipped, entry.delay) end
  clock.run_timers()
  timers = earlier
end

return clock
