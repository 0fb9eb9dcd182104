-- A tiny deterministic game: ships wander, launch drones and lose them. Its whole state is in save.txt.
-- Usage: luajit game.lua TICK [SAVE]      runs it on to that tick

local last_tick, path = assert(tonumber(arg[1]), "give the tick to run to"), arg[2] or "save.txt"

local state = { tick = 0, rng = 2026, score = 0 }
local units = { flagship = { parent = "-", x = 0, y = 0, hull = 100 } }

local save = io.open(path)
if save then
  local text = save:read("*a")
  save:close()
  units = {}
  for name, value in text:gmatch("(%l+) = (%S+)") do state[name] = tonumber(value) end
  for id, parent, x, y, hull in text:gmatch("unit (%S+) (%S+) (%S+) (%S+) (%S+)") do
    units[id] = { parent = parent, x = tonumber(x), y = tonumber(y), hull = tonumber(hull) }
  end
end

---@type fun(limit: integer): integer
local function random(limit)
  state.rng = state.rng * 48271 % 2147483647
  return state.rng % limit
end

---@type fun(): string[]
local function sorted_ids()
  local ids = {}
  for id in pairs(units) do ids[#ids + 1] = id end
  table.sort(ids)
  return ids
end

---@type fun(id: string)
local function destroy(id)
  for _, unit in pairs(units) do
    if unit.parent == id then unit.parent = units[id].parent end
  end
  units[id], state.score = nil, state.score + 10
end

while state.tick < last_tick do
  state.tick = state.tick + 1
  for _, id in ipairs(sorted_ids()) do
    local unit = units[id]
    unit.x, unit.y = unit.x + (random(21) - 10) / 3, unit.y + (random(21) - 10) / 3
    if id ~= "flagship" then unit.hull = unit.hull - random(4) end
    if unit.hull <= 0 then destroy(id) end
  end
  if state.tick % 7 == 0 then
    local ids = sorted_ids()
    local parent = ids[random(#ids) + 1]
    units["drone" .. state.tick] = { parent = parent, x = units[parent].x, y = units[parent].y, hull = 100 }
  end
end

save = assert(io.open(path, "wb"))
save:write(("rng = %d\nscore = %d\ntick = %d\n"):format(state.rng, state.score, state.tick))
for _, id in ipairs(sorted_ids()) do
  local unit = units[id]
  save:write(("unit %s %s %.17g %.17g %d\n"):format(id, unit.parent, unit.x, unit.y, unit.hull))
end
save:close()
