-- The host's platform: saved data, no server steps, and records streamed to Rust as they are emitted.

local Runner = require("shared.runner")
local add_trials = require("host.trials")
local attempt = require("shared.attempt")
local buffer = require("string.buffer")
local clock = require("host.clock")
local geometry = require("shared.geometry")
local json = require("shared.json")
local missing = require("host.missing")
local new_disk = require("host.disk")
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
---@field fixtures mapledger.Source[]
---@field games ("gmod"|"luanti")[] Whose libraries there are.
---@field map string
---@field database string
---@field conditions? string
---@field deliver fun(piece: string)
---@field enter fun(adapter: string): integer Gives the most bytes that Lua may hold from now on.
---@field is_stopped fun(): boolean
---@field print fun(line: string)
---@field trace fun(): mapledger.Frame[]
---@field include fun(path: string): mapledger.Source?, string?
---@field calling_mod fun(): string? The mod in whose folder the calling file lies.
---@field note_started fun() The fixture has loaded, and what is read from now on is not its doing.
---@field note_entered fun() With `note_raised`, lets the disk judge whether a failure points to a damaged source.
---@field note_raised fun() Only while an error is being handled.
---@field read fun(path: string): string?, string?
---@field list fun(path: string): string[]?, string?
---@field write fun(path: string, content: string?): nil, string?
---@field stat fun(path: string): mapledger.Stat?, string?
---@field sql fun(writable: boolean, as_text: boolean, query: string, ...: any): string?, string?, boolean?
---@field compress fun(bytes: string): string
---@field decompress fun(bytes: string, most_bytes: integer?): string?
---@field encode_base64 fun(bytes: string, is_one_line: boolean?): string
---@field decode_base64 fun(text: string): string?

---Adds a game's libraries to the globals, and gives what fires its start-up hooks.
---@alias mapledger.HostGame fun(world: table, disk: mapledger.Disk, bridge: mapledger.Bridge): function

local decoder = buffer.new(FORMAT)

---@type fun(bytes: string): any
local function decode(bytes)
  return decoder:set(bytes):decode()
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
---@param disk mapledger.Disk
---@return mapledger.Platform platform
---@return fun() flush Ends a reply.
local function new_platform(bridge, disk)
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
    trace = function()
      bridge.note_raised()
      return bridge.trace()
    end,
    hint = missing.hint,
    check_limits = sandbox.check_limits,
    enter = function(adapter)
      if adapter == entered then return end
      if entered then collect_if_grown() end
      entered = adapter
      sandbox.ceiling_kilobytes = bridge.enter(adapter) / 1024
      bridge.note_entered()
    end,
    files = disk.files,
    sql = function(writable, query, ...)
      local rows, problem = disk.query(writable, false, query, ...)
      return rows or error(problem, 0)
    end,
  }, flush
end

---@type mapledger.HostGame
local function add_games(world, disk, bridge)
  local start_ups = {}
  for index, game in ipairs(bridge.games) do
    start_ups[index] = require("host." .. game .. ".globals")(world, disk, bridge)
  end
  return function()
    for _, start_up in ipairs(start_ups) do start_up() end
  end
end

---Loads the fixture's files, and starts the game up. `check` runs the timers itself, to see what comes late.
---@param platform mapledger.Platform
---@param bridge mapledger.Bridge
---@param world table
---@param start_up function
---@param timers "none"|"of_start_up"|"all" Which to run.
---@return mapledger.Failure?
local function load_fixtures(platform, bridge, world, start_up, timers)
  local site
  for _, fixture in ipairs(bridge.fixtures) do
    site = { adapter = fixture.name, callback = "load" }
    local failure = attempt(platform, site, function()
      setfenv(fixture.chunk or error(fixture.problem, 0), world)()
    end)
    if failure then return failure end
  end
  return site and attempt(platform, site, function()
    if timers == "of_start_up" then clock.hurry(start_up) else start_up() end
    if timers == "all" then clock.run_timers() end
  end)
end

---@param bridge mapledger.Bridge
---@return fun(request: string) answer
return function(bridge)
  local disk = new_disk(bridge, decode)
  local platform, flush = new_platform(bridge, disk)
  local conditions = bridge.conditions and decode(bridge.conditions)
  if conditions then provoke.start(conditions.fixture) end

  local world = sandbox.new_world(bridge)
  world.game = missing.watch("game", { GetMap = function() return bridge.map end })
  local start_up = add_games(world, disk, bridge)
  world.mapledger = require("stores.api")(world)
  local timers = not conditions and "of_start_up" or conditions.is_settled and "all" or "none"
  local failure = load_fixtures(platform, bridge, world, start_up, timers)
  bridge.note_started()
  if conditions then provoke.set(conditions.adapters) end
  sandbox.confine(bridge.adapters, world)
  local runner = Runner.new(platform, failure and {} or bridge.adapters)
  runner.failure = failure or runner.failure
  add_trials(runner, bridge.fixtures[1])

  return function(encoded)
    local request = decode(encoded)
    disk.access = request.op == "apply" and "write" or request.op == "provoke" and "start" or "read"
    runner:answer(request)
    flush()
  end
end
