-- Orders for the tests of whole maps. The griefer runs this once.
-- luacheck: globals griefer, read globals core ItemStack vector

local at, put = griefer.at, griefer.put

function griefer.fill(name, x1, y1, z1, x2, y2, z2)
  core.load_area(at(x1, y1, z1), at(x2, y2, z2))
  for x = x1, x2 do
    for y = y1, y2 do
      for z = z1, z2 do put(name, x, y, z) end
    end
  end
end

-- It stands on four map blocks, and is dark inside but for its lamp.
function griefer.house(y)
  local fill = griefer.fill
  fill("air", -12, y, -12, 24, y + 8, 12)
  fill("default:stone", -12, y - 1, -12, 24, y - 1, 12)
  fill("default:wood", -3, y, -3, 3, y + 4, 3)
  fill("air", -2, y + 1, -2, 2, y + 3, 2)
  put("default:meselamp", 0, y + 4, 0)
  core.set_node(at(1, y + 1, -1), { name = "stairs:stair_wood", param2 = 3 })
  griefer.chest("default:diamond 96", 2, y + 1, 2)
  local book = ItemStack("default:book_written")
  book:get_meta():from_table({ fields = { title = "Café \"X\"", text = "a\nb", owner = "ann", page = "1" } })
  griefer.inventory(2, y + 1, 2):set_stack("main", 2, book)
  griefer.meta(2, y + 1, 2):set_string("code", "1234")
  griefer.meta(2, y + 1, 2):mark_as_private("code")
  put("default:sign_wall_wood", -2, y + 2, 0)
  griefer.meta(-2, y + 2, 0):set_string("text", "Home")
  core.get_node_timer(at(-2, y + 2, 0)):set(5000, 7)
end

function griefer.burn_and_flood(y)
  griefer.fill("air", -3, y, -3, 3, y + 4, 3)
  put("default:lava_source", -3, y, -3)
  put("default:water_source", 3, y, 3)
  put("fire:permanent_flame", -3, y + 3, 3)
end

function griefer.steps(count)
  for _ = 1, count do coroutine.yield() end
end

-- All that the engine holds in a box, as a hash for each layer. With `lit`, also the light by day and by night.
function griefer.picture(x1, y1, z1, x2, y2, z2, lit)
  core.load_area(at(x1, y1, z1), at(x2, y2, z2))
  local layers = {}
  for y = y1, y2 do
    local nodes = {}
    for x = x1, x2 do
      for z = z1, z2 do
        local node = core.get_node(at(x, y, z))
        local has_light = lit and core.registered_nodes[node.name].paramtype == "light"
        nodes[#nodes + 1] = node.name .. node.param2 .. " " .. (has_light and node.param1 or "")
      end
    end
    layers[#layers + 1] = y .. ":" .. core.sha1(table.concat(nodes)):sub(1, 8)
  end
  for _, pos in ipairs(core.find_nodes_with_meta(at(x1, y1, z1), at(x2, y2, z2))) do
    local held = griefer.spell(core.get_meta(pos):to_table())
    if held ~= "{fields={} inventory={}}" then layers[#layers + 1] = core.pos_to_string(pos) .. held end
  end
  table.sort(layers)
  return table.concat(layers, "\n")
end

-- Returns once a box has stayed as it is for a while.
function griefer.settle(...)
  local last, quiet = nil, 0
  while quiet < 10 do
    griefer.steps(10)
    local now = griefer.picture(...)
    last, quiet = now, now == last and quiet + 1 or 0
  end
end
