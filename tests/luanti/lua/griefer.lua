-- A mod that runs the test's orders: Lua in the world's file `order`, answered in `answer`.
-- luacheck: globals griefer, read globals core ItemStack

local WORLD = core.get_worldpath() .. "/"

-- Orders have this table as their globals. `traps` are sprung by the adapter in things.lua.
griefer = setmetatable({ traps = {}, wait = coroutine.yield }, { __index = _G })

local function read(name)
  local file = io.open(WORLD .. name, "rb")
  if not file then return nil end
  local content = file:read("*a")
  file:close()
  return content
end

function griefer.write(name, content) assert(core.safe_file_write(WORLD .. name, content)) end

function griefer.at(x, y, z) return { x = x, y = y or 0, z = z or 0 } end

function griefer.meta(...) return core.get_meta(griefer.at(...)) end

function griefer.inventory(...) return griefer.meta(...):get_inventory() end

function griefer.node(...)
  core.load_area(griefer.at(...))
  return core.get_node(griefer.at(...)).name
end

function griefer.put(name, ...) assert(core.set_node(griefer.at(...), { name = name })) end

function griefer.chest(item, ...)
  griefer.put("default:chest", ...)
  griefer.inventory(...):set_stack("main", 1, item)
end

function griefer.generate(...)
  local is_done = false
  core.emerge_area(griefer.at(...), griefer.at(...), function() is_done = true end)
  repeat coroutine.yield() until is_done
end

local function spell(value)
  if type(value) == "userdata" then
    value = { value:get_name(), value:get_count(), value:get_wear(), value:get_meta():to_table().fields }
  end
  if type(value) ~= "table" then
    return (tostring(value):gsub("[^ -~]", function(byte) return "\\" .. byte:byte() end))
  end
  local entries = {}
  for key, member in pairs(value) do entries[#entries + 1] = spell(key) .. "=" .. spell(member) end
  table.sort(entries)
  return "{" .. table.concat(entries, " ") .. "}"
end

griefer.spell = spell

-- All that the engine holds from x = first to last, read without the adapter.
function griefer.survey(first, last)
  local found = {}
  for x = first, last do
    found[x] = { griefer.node(x), core.get_node(griefer.at(x)).param2, griefer.meta(x):to_table() }
    for name in pairs(found[x][3].inventory) do found[x][name] = griefer.inventory(x):get_width(name) end
  end
  return spell(found)
end

-- Holds the server between two of the agent's steps, until the test removes the file.
function griefer.freeze() griefer.is_freezing = true end

local running
core.register_globalstep(function()
  if rawget(griefer, "is_freezing") then
    griefer.is_freezing = false
    griefer.write("frozen", "")
    repeat until not read("frozen")
  end
  local order = not running and read("order")
  if order then
    os.remove(WORLD .. "order")
    running = coroutine.create(function() return setfenv(assert(loadstring(order)), griefer)() end)
  end
  if not running then return end
  local worked, result = coroutine.resume(running)
  if coroutine.status(running) == "dead" then
    running = nil
    griefer.write("answer", tostring(worked) .. " " .. tostring(result))
  end
end)
