-- An object's own position and angle in its data, and moving the others that it holds along with them.

local paths = require("stores.paths")
local spelling = require("stores.spelling")

---@alias stores.Half "pos"|"ang"

local BLANK = { pos = "[0 0 0]", ang = "{0 0 0}" }

local transform = {}

---@type fun(store: stores.Store, half: stores.Half): integer
local function skip_of(store, half)
  local is_shared = half == "ang" and store.pos and #store.pos == 1
    and table.concat(store.pos[1], ".") == table.concat(store.ang[1], ".")
  return is_shared and 3 or 0
end

---The one value, or a list of the three.
---@type fun(data: table, keys: stores.Path[]): any
local function stored(data, keys)
  if #keys == 1 then return paths.get(data, keys[1]) end
  return { paths.get(data, keys[1]), paths.get(data, keys[2]), paths.get(data, keys[3]) }
end

---@type fun(store: stores.Store, data: table, half: stores.Half): number[]?
function transform.read(store, data, half)
  return store[half] and spelling.read(stored(data, store[half]), skip_of(store, half)) or nil
end

---Writes numbers into `data`, in the spelling that `original` has.
---@type fun(store: stores.Store, data: table, original: table, half: stores.Half, numbers: number[])
function transform.write(store, data, original, half, numbers)
  local keys, skip = store[half], skip_of(store, half)
  local value = stored(skip > 0 and data or original, keys)
  if not spelling.read(value, skip) then value, skip = #keys == 1 and BLANK[half] or { 0, 0, 0 }, 0 end
  value = spelling.write(value, skip, numbers)
  for index, key in ipairs(keys) do paths.set(data, key, #keys == 1 and value or value[index]) end
end

---The nearest numbers that the spelling in `original` holds.
---@type fun(store: stores.Store, original: table, half: stores.Half, numbers: number[]): number[]
function transform.rounded(store, original, half, numbers)
  return spelling.rounded(stored(original, store[half]), skip_of(store, half), numbers)
end

---@type fun(data: table, patterns: stores.Path[], move: fun(numbers: number[]): number[])
local function move_each(data, patterns, move)
  for _, path in ipairs(paths.matches(data, patterns)) do
    local value = paths.get(data, path)
    local numbers = spelling.read(value, 0)
    if numbers then paths.set(data, path, spelling.write(value, 0, spelling.rounded(value, 0, move(numbers)))) end
  end
end

---Moves the further positions and angles of an object that has gone `from` one position `to` another, and turned.
---@type fun(store: stores.Store, properties: table, from: number[], to: number[], yaw: number)
function transform.move_others(store, properties, from, to, yaw)
  local sin, cos = math.sin(math.rad(yaw)), math.cos(math.rad(yaw))
  move_each(properties, store.positions, function(pos)
    local x, y = pos[1] - from[1], pos[2] - from[2]
    return { to[1] + x * cos - y * sin, to[2] + x * sin + y * cos, to[3] + pos[3] - from[3] }
  end)
  if yaw % 360 ~= 0 then
    move_each(properties, store.angles, function(ang) return { ang[1], ang[2] + yaw, ang[3] } end)
  end
end

return transform
