-- The host's platform: saved data, no server steps, and records streamed to Rust as they are emitted.

local Runner = require("shared.runner")
local attempt = require("shared.attempt")
local buffer = require("string.buffer")
local clock = require("host.clock")
local geometry = require("shared.geometry")
local json = require("shared.json")
local provoke = require("host.provoke")
local sandbox = require("host.sandbox")
local wire = require("shared.wire")

local PIECE_BYTES = 65536
local GROWTH_BEFORE_COLLECTING = 1.5
---@type any
local FORMAT = { metatable = { geometry.metatables.Vector, geometry.metatables.Angle, json.null_metatable } }

---What `src/worlds/host/bridge.rs` provides. The functions on the disk return nil and a message to fail.
---@class mapledger.Bridge
---@field adapters mapledger.Source[]
---@field fixture? mapledger.Source
---@field map string
---@field conditions? string
---@field deliver fun(piece: string)
---@field enter fun(adapter: string): integer Gives the most bytes that Lua may hold from now on.
---@field is_stopped fun(): boolean
---@field print fun(line: string)
---@field locate fun(): string?
---@field note_entered fun() With `note_raised`, lets the disk judge whether a failure points to a damaged source.
---@field note_raised fun() Only while an error is being handled.
---@field read fun(path: string): string?, string?
---@field list fun(path: string): string[]?, string?
---@field write fun(path: string, content: string?): nil, string?
---@field sql fun(writable: boolean, query: string, ...: any): string?, string?

local decoder = buffer.new(FORMAT)

---@type fun(bytes: string): any
local function decode(bytes)
  return decoder:set(bytes):decode()
end

---@type fun(value: any, problem: string?): any
local function or_raise(value, problem)
  if problem then error(problem, 0) end
  return value
end

local collected_kilobytes = 0

---LuaJIT does not collect when memory runs out, so one adapter's garbage must not count against the next. A collection
---walks all the adapters' tables, so one at every switch would take time in the square of their number.
local function collect_if_grown()
  if collectgarbage("count") < collected_kilobytes * GROWTH_BEFORE_COLLECTING then return end
  collectgarbage()
  collected_kilobytes = collectgarbage("count")
end

---@param bridge mapledger.Bridge
---@return mapledger.Platform platform
---@return fun() flush Ends a reply.
local function new_platform(bridge)
  local reply, entered = buffer.new(FORMAT), nil
  local encode = reply.encode

  local function send(value)
    local size = #reply
    local encoded, problem = pcall(encode, reply, value)
    if not encoded then
      sandbox.check_limits(problem)
      reply:set(reply:get(size))
      wire.encode(value) -- Slower, but raises with the key at fault.
      error(problem, 0)
    end
    if size >= PIECE_BYTES then bridge.deliver(reply:get()) end
  end

  local function flush()
    entered = nil
    bridge.deliver(reply:get())
  end

  return {
    live = false,
    send = send,
    wait = function() end,
    pause = function() end,
    locate = function()
      bridge.note_raised()
      return bridge.locate()
    end,
    check_limits = sandbox.check_limits,
    enter = function(adapter)
      if adapter == entered then return end
      if entered then collect_if_grown() end
      entered = adapter
      sandbox.ceiling_kilobytes = bridge.enter(adapter) / 1024
      bridge.note_entered()
    end,
    files = {
      read = function(path) return or_raise(bridge.read(path)) end,
      list = function(path) return or_raise(bridge.list(path)) end,
      write = function(path, content) or_raise(bridge.write(path, content)) end,
      remove = function(path) or_raise(bridge.write(path, nil)) end,
    },
    sql = function(writable, query, ...) return decode(or_raise(bridge.sql(writable, query, ...))) end,
  }, flush
end

---@param bridge mapledger.Bridge
---@return fun(request: string) answer
return function(bridge)
  local platform, flush = new_platform(bridge)
  local conditions = bridge.conditions and decode(bridge.conditions)
  if conditions then provoke.start(conditions.fixture) end

  local world, fixture = sandbox.new_world(bridge), bridge.fixture
  world.game = { GetMap = function() return bridge.map end }
  local failure = fixture and attempt(platform, { adapter = fixture.name, callback = "load" }, function()
    setfenv(fixture.chunk or error(fixture.problem, 0), world)()
  end)
  if conditions then provoke.set(conditions.adapters) end
  sandbox.confine(bridge.adapters, world)
  local runner = Runner.new(platform, failure and {} or bridge.adapters)
  runner.failure = failure or runner.failure

  ---Only `check` asks for this.
  function runner.operations.provoke(_, request)
    provoke.set(request.conditions)
    local site = { adapter = fixture and fixture.name or "timers", callback = "a timer" }
    return request.timers and attempt(platform, site, clock.run_timers) or nil
  end

  return function(request)
    runner:answer(decode(request))
    flush()
  end
end
