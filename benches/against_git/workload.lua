-- The benchmark's world: `n` props after `rounds` rounds, each of which touches 1% of them.
-- Of the touches, 80% are moves, 10% damage, 5% removals and 5% additions.
--
-- Plain props share one shape and have float32 coordinates, as a game's do. With `varied`, each has its own
-- set of optional keys, lists of any length, and arbitrary doubles.

local floor = math.floor

---@type fun(seed: number): fun(limit: number): number
local function generator(seed)
  return function(limit)
    seed = seed * 16807 % 2147483647
    return seed % limit
  end
end

---@type fun(count: integer, name: fun(index: integer): string): table<integer, string>
local function names(count, name)
  local list = {}
  for index = 0, count - 1 do list[index] = name(index) end
  return list
end

local MODELS = names(200, function(index) return "models/props_town/fixture" .. index .. ".mdl" end)
local OWNERS = names(64, function(index) return "STEAM_0:0:" .. 7654321 + index * 991331 end)
local MATERIALS = names(10, function(index) return index < 7 and "" or "materials/sheet/steel" .. index end)
local OPTIONAL = { "mass", "fuel", "price", "range", "delay", "volume", "charge", "heat" }

---Six coordinates for each prop, its looks (false once removed) and its health.
---@type fun(options: table): number[], (number|false)[], number[]
local function replay(options)
  local random, coordinates, looks, health = generator(424242), {}, {}, {}
  local function span(size, steps)
    return (random(steps) + (options.varied and random(2 ^ 29) / 2 ^ 29 or 0)) * size / steps
  end
  local function move(prop)
    local at = prop * 6 - 6
    coordinates[at + 1], coordinates[at + 2] = span(32768, 2 ^ 24) - 16384, span(32768, 2 ^ 24) - 16384
    coordinates[at + 3], coordinates[at + 4] = span(2048, 2 ^ 21), span(180, 180 * 2 ^ 15) - 90
    coordinates[at + 5], coordinates[at + 6] = span(360, 360 * 2 ^ 15), span(360, 360 * 2 ^ 15)
  end
  local function add()
    move(#looks + 1)
    health[#looks + 1], looks[#looks + 1] = 100, random(2 ^ 30)
  end
  for _ = 1, options.n do add() end
  for _ = 1, options.rounds * floor(options.n / 100) do
    local prop, luck = random(#looks) + 1, random(20)
    if luck < 16 then
      move(prop)
    elseif luck < 18 then
      health[prop] = random(100)
    elseif luck == 18 then
      looks[prop] = false
    else
      add()
    end
  end
  return coordinates, looks, health
end

---@type fun(properties: table, look: number)
local function vary(properties, look)
  local random = generator(look + 1)
  for _, key in ipairs(OPTIONAL) do
    if random(3) == 0 then properties[key] = random(2 ^ 30) / 977 end
  end
  if random(4) == 0 then
    properties.links = {}
    for index = 1, 1 + random(5) do
      properties.links[index] = { to = "p" .. random(100000), weight = random(999) / 7 }
    end
  end
end

---@type fun(ctx: { options: table, emit: function })
local function capture(ctx)
  local xyz, looks, health = replay(ctx.options)
  for prop, look in ipairs(looks) do
    if look then
      local at, tint = prop * 6 - 6, floor(look / 1024000) % 5 == 0 and look % 251 or 255
      local properties = {
        model = MODELS[look % 200], owner = OWNERS[floor(look / 200) % 64],
        material = MATERIALS[floor(look / 12800) % 10], skin = floor(look / 128000) % 4,
        frozen = floor(look / 512000) % 2 == 0, health = health[prop], color = { r = tint, g = 255, b = tint, a = 255 },
      }
      if ctx.options.varied then vary(properties, look) end
      ctx.emit({
        localId = "p" .. prop,
        type = "prop_physics",
        transform = {
          pos = { xyz[at + 1], xyz[at + 2], xyz[at + 3] },
          ang = { xyz[at + 4], xyz[at + 5], xyz[at + 6] },
        },
        properties = properties,
      })
    end
  end
end

return { id = "props", scope = "persistent", capture = capture }
