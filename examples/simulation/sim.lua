-- The adapter for game.lua: units with parents, a score, and the tick and the generator as kernel state.

local FILE = "save.txt"

---@type fun(ctx: mapledger.Context): { values: table<string, number>, units: table<string, mapledger.NewRecord> }
local function load(ctx)
  local state = ctx.state
  if state.units then return state end
  local text = ctx.recover and "" or assert(ctx.files.read(FILE), "there is no save.txt; run game.lua first")
  state.values, state.units = {}, {}
  for name, value in text:gmatch("(%l+) = (%S+)") do state.values[name] = tonumber(value) end
  for id, parent, x, y, hull in text:gmatch("unit (%S+) (%S+) (%S+) (%S+) (%S+)") do
    state.units[id] = {
      localId = id,
      type = "unit",
      parent = parent ~= "-" and parent or nil,
      transform = { pos = Vector(tonumber(x), tonumber(y), 0) },
      properties = { hull = tonumber(hull) },
    }
  end
  return state
end

---@type fun(ctx: mapledger.Context, record: mapledger.Record)
local function put(ctx, record)
  load(ctx).units[record.localId] = record --[[@as mapledger.NewRecord]]
end

---@type fun(name: string, kernel: boolean): mapledger.Resource
local function number(name, kernel)
  return {
    kernel = kernel,
    schema = { type = "integer", min = 0 },
    get = function(ctx) return load(ctx).values[name] end,
    set = function(ctx, value) load(ctx).values[name] = value end,
  }
end

---@type mapledger.Adapter
return {
  id = "sim",
  scope = "persistent",
  types = { unit = { hull = { type = "integer", min = 1, max = 100 } } },
  resources = { score = number("score", false), tick = number("tick", true), rng = number("rng", true) },

  capture = function(ctx)
    for _, unit in pairs(load(ctx).units) do ctx.emit(unit) end
  end,

  create = put,
  update = put,
  remove = function(ctx, record) load(ctx).units[record.localId] = nil end,

  finish = function(ctx)
    local lines = {}
    for name, value in SortedPairs(load(ctx).values) do lines[#lines + 1] = ("%s = %d\n"):format(name, value) end
    for id, unit in SortedPairs(load(ctx).units) do
      local pos, hull = unit.transform.pos, unit.properties.hull
      lines[#lines + 1] = ("unit %s %s %.17g %.17g %d\n"):format(id, unit.parent or "-", pos.x, pos.y, hull)
    end
    ctx.files.write(FILE, table.concat(lines))
  end,
}
