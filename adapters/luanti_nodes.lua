-- Luanti's nodes with metadata: chests, signs, doors, furnaces, protectors. The localId is "x,y,z".
--
-- Options:
--   regions  = [{ min = [x, y, z], max = [x, y, z] }]   where to look
--   nodes    = ["group:name", "mod:node"]               also captured when they have no metadata
--   volatile = { "mod:node" = ["key"] }                 fields that are restored but are no change
--   private  = { "mod:node" = ["key"] }                 fields to keep from clients although a form names them

local DEFAULT_REGIONS = { { min = { -200, -30, -200 }, max = { 200, 60, 200 } } }
local MAX_VOLUME, MAP_EDGE, BLOCK = 2 ^ 28, 31007, 16
-- A wooden door has no metadata until it is first used, and its upper half never has.
local NAMED_NODES = { "group:door", "doors:hidden" }
local FURNACE_FIELDS = { "formspec", "infotext", "fuel_time", "fuel_totaltime", "src_time", "timer_elapsed" }
local QUOTE = ('"'):byte()
local STATE_SUFFIXES = { "_active$", "_open$", "_on$", "_off$", "_lit$" }

---@alias Box integer[] The lowest x, y and z, then the highest.

---@type fun(ctx: mapledger.Context): Box[]
local function regions(ctx)
  local boxes, volume, given = {}, 0, ctx.options.regions or DEFAULT_REGIONS
  if not istable(given) or #given ~= table.Count(given) then error("regions must be a list, in [ ]", 0) end
  for index, region in ipairs(given) do
    local box, size = {}, 1
    region = istable(region) and region or {}
    for axis = 1, 3 do
      local a, b = istable(region.min) and region.min[axis], istable(region.max) and region.max[axis]
      if type(a) ~= "number" or type(b) ~= "number" or a % 1 ~= 0 or b % 1 ~= 0 then
        error(("region %d must be { min = [x, y, z], max = [x, y, z] } in whole nodes"):format(index), 0)
      end
      box[axis], box[axis + 3] = math.max(math.min(a, b), -MAP_EDGE), math.min(math.max(a, b), MAP_EDGE)
      size = size * (math.abs(a - b) + 1)
    end
    boxes[index], volume = box, volume + size
  end
  if volume > MAX_VOLUME then
    error(("the regions' volume, %.0f nodes, is over the limit of %.0f"):format(volume, MAX_VOLUME), 0)
  end
  return boxes
end

---What a node stays when it is opened, lit or switched.
---@type fun(ctx: mapledger.Context, name: string): string
local function family(ctx, name)
  local known = ctx.state
  if not known[name] then
    known[name] = name:find("door") and name:gsub("_[a-d]$", "") or name
    for _, suffix in ipairs(STATE_SUFFIXES) do known[name] = known[name]:gsub(suffix, "") end
  end
  return known[name]
end

---@type fun(ctx: mapledger.Context, name: string): boolean
local function is_named(ctx, name)
  for _, list in ipairs({ NAMED_NODES, ctx.options.nodes }) do
    for _, wanted in ipairs(list) do
      local group = wanted:match("^group:(.*)")
      if wanted == name or group and core.get_item_group(name, group) > 0 then return true end
    end
  end
  return false
end

---A stack with metadata is taken apart, since the keys in its item string come in any order.
---@type fun(list: table[]): table<integer, string|table>
local function slots_of(list)
  local slots, is_empty = {}, list[1] and list[1].is_empty
  for index = 1, #list do
    local stack = list[index]
    local text = not is_empty(stack) and stack:to_string()
    if text and text:byte(-1) == QUOTE then
      local meta = stack:get_meta():to_table().fields
      slots[index] = { name = stack:get_name(), count = stack:get_count(), wear = stack:get_wear(), meta = meta }
    elseif text then
      slots[index] = text
    end
  end
  return slots
end

---Nil for a node that has nothing to capture.
---@type fun(ctx: mapledger.Context, pos: table): mapledger.NewRecord?
local function to_record(ctx, pos)
  local node, meta = core.get_node(pos), core.get_meta(pos)
  if node.name == "ignore" then return nil end
  local stored = meta:to_table()
  local fields, lists, extra = stored.fields, {}, nil
  for name, list in pairs(stored.inventory) do
    local width = meta:get_inventory():get_width(name)
    lists[name] = { size = #list, width = width > 0 and width or nil, slots = slots_of(list) }
  end
  if not (next(fields) or next(lists) or is_named(ctx, node.name)) then return nil end

  local kind, timer = family(ctx, node.name), core.get_node_timer(pos)
  local volatile = (ctx.options.volatile or {})[kind] or kind:find("furnace", 1, true) and FURNACE_FIELDS
  if volatile or timer:is_started() then
    extra = { fields = {}, timeout = timer:get_timeout(), elapsed = timer:get_elapsed() }
    for _, key in ipairs(volatile or {}) do extra.fields[key], fields[key] = fields[key], nil end
  end
  return {
    localId = pos.x .. "," .. pos.y .. "," .. pos.z,
    type = kind,
    label = fields.text or fields.owner,
    transform = { pos = { pos.x, pos.y, pos.z } },
    properties = {
      -- A chest is open only while a player looks into it, and one restored open would never close.
      node = next(lists) and node.name == kind .. "_open" and core.registered_nodes[kind] and kind or node.name,
      param2 = node.param2,
      fields = fields,
      inventory = lists,
    },
    extra = extra,
  }
end

---Joins boxes that continue each other, so that a region that is all there ends up as one.
---@type fun(ctx: mapledger.Context, boxes: Box[]): Box[]
local function merge(ctx, boxes)
  for _, axis in ipairs({ 1, 2, 3 }) do
    local merged, ending_at = {}, {}
    local u, v = axis % 3 + 1, (axis + 1) % 3 + 1
    for _, box in ipairs(boxes) do
      local face = box[u] .. " " .. box[u + 3] .. " " .. box[v] .. " " .. box[v + 3] .. " "
      local longer = ending_at[face .. box[axis] - 1] or box
      if longer == box then merged[#merged + 1] = box end
      ending_at[face .. box[axis] - 1] = nil
      longer[axis + 3], ending_at[face .. box[axis + 3]] = box[axis + 3], longer
      ctx.pause()
    end
    boxes = merged
  end
  return boxes
end

---The parts of a box that are not `unknown`, as runs along x.
---@type fun(box: Box, unknown: table<number, boolean>): Box[]
local function known_runs(box, unknown)
  local runs = {}
  for z = box[3], box[6] do
    for y = box[2], box[5] do
      local run
      for x = box[1], box[4] do
        if unknown[(z % BLOCK * BLOCK + y % BLOCK) * BLOCK + x % BLOCK] then
          run = nil
        elseif run then
          run[4] = x
        else
          run = { x, y, z, x, y, z }
          runs[#runs + 1] = run
        end
      end
    end
  end
  return runs
end

---Emits the nodes in one map block's part of a region, and gives the boxes in which the map is known.
---@type fun(ctx: mapledger.Context, box: Box, names: string[], seen: table<number, boolean>): Box[]
local function scan(ctx, box, names, seen)
  local min, max = { x = box[1], y = box[2], z = box[3] }, { x = box[4], y = box[5], z = box[6] }
  -- This loads a stored block. Unlike `load_area` it makes no blank one where the map was never generated.
  local found = core.find_nodes_with_meta(min, max)
  if not core.get_node_or_nil(min) then return {} end
  local unknown = {}
  for _, pos in ipairs(core.find_nodes_in_area(min, max, "ignore")) do
    unknown[(pos.z % BLOCK * BLOCK + pos.y % BLOCK) * BLOCK + pos.x % BLOCK] = true
  end
  for _, pos in ipairs(core.find_nodes_in_area(min, max, names)) do found[#found + 1] = pos end
  for _, pos in ipairs(found) do
    local key = core.hash_node_position(pos)
    -- The block may have been unloaded while `emit` paused.
    if not core.get_node_or_nil(pos) then core.find_nodes_with_meta(pos, pos) end
    local record = not seen[key] and to_record(ctx, pos)
    seen[key] = true
    if record then ctx.emit(record) end
  end
  return next(unknown) and merge(ctx, known_runs(box, unknown)) or { box }
end

---The stretches from `low` to `high` that each lie in one map block.
---@type fun(low: integer, high: integer): fun(): integer?, integer?
local function stretches(low, high)
  return function()
    if low > high then return nil end
    local first = low
    low = first - first % BLOCK + BLOCK
    return first, math.min(low - 1, high)
  end
end

---The position of a localId, with its block loaded.
---@type fun(id: string): table
local function locate(id)
  local x, y, z = id:match("^(%-?%d+),(%-?%d+),(%-?%d+)$")
  local pos = { x = assert(tonumber(x), "the localId is no position"), y = tonumber(y), z = tonumber(z) }
  core.find_nodes_with_meta(pos, pos)
  return pos
end

---@type fun(list: table): table[]
local function to_stacks(list)
  local stacks = {}
  for index = 1, list.size do
    local slot = list.slots[index]
    if type(slot) == "table" then
      assert(slot.count <= 65535, "a stack holds at most 65535 items")
      stacks[index] = ItemStack({ name = slot.name, count = slot.count, wear = slot.wear })
      stacks[index]:get_meta():from_table({ fields = slot.meta })
    else
      stacks[index] = ItemStack(slot or "")
    end
  end
  return stacks
end

---Whether the client needs a field to show the node.
---@type fun(fields: table<string, string>, key: string): boolean
local function is_shown(fields, key)
  local shown = (fields.formspec or "") .. (fields.infotext or "")
  return key == "formspec" or key == "infotext" or shown:find("${" .. key .. "}", 1, true) ~= nil
end

---Writes only the fields that differ, which leaves the others as private as they were. It runs no node callback.
---@type fun(ctx: mapledger.Context, record: mapledger.Record)
local function put(ctx, record)
  local pos, properties, extra = locate(record.localId), record.properties, record.extra or {}
  if not core.registered_nodes[properties.node] then
    error(("this server has no node %s; is its mod missing?"):format(tostring(properties.node)), 0)
  end
  assert(core.get_node(pos).name ~= "ignore", "the map is not generated there")
  local fields, lists = table.Merge(table.Copy(extra.fields or {}), properties.fields), {}
  for name, list in pairs(properties.inventory) do lists[name] = to_stacks(list) end

  core.swap_node(pos, { name = properties.node, param2 = properties.param2 })
  local meta = core.get_meta(pos)
  local old, inventory = meta:to_table(), meta:get_inventory()
  for key in pairs(old.fields) do
    if not fields[key] then meta:set_string(key, "") end
  end
  local private = (ctx.options.private or {})[record.type] or {}
  for key, value in pairs(fields) do
    local differs = old.fields[key] ~= value
    if differs then meta:set_string(key, value) end
    -- Lua cannot read whether a field is private, and one that is there may be a public stand-in for one that was.
    if differs and not is_shown(fields, key) or table.HasValue(private, key) then meta:mark_as_private(key) end
  end
  for name in pairs(old.inventory) do
    if not lists[name] then inventory:set_size(name, 0) end
  end
  for name, stacks in pairs(lists) do
    inventory:set_size(name, #stacks)
    inventory:set_list(name, stacks)
    -- Last, since setting the list resets it.
    inventory:set_width(name, properties.inventory[name].width or 0)
  end
  local timer = core.get_node_timer(pos)
  if (extra.timeout or 0) > 0 then timer:set(extra.timeout, extra.elapsed) else timer:stop() end
end

---@type mapledger.Adapter
return {
  id = "luanti_nodes",
  scope = "persistent",
  version = 1,
  live_only = true,

  capture = function(ctx)
    local names, seen = { unpack(NAMED_NODES) }, {}
    for _, name in ipairs(ctx.options.nodes or {}) do names[#names + 1] = name end
    if not ctx.options.regions then ctx.warn("with no `regions` option it looks only near the origin") end
    ctx.cover()
    for index, region in ipairs(regions(ctx)) do
      local known = {}
      for z1, z2 in stretches(region[3], region[6]) do
        for y1, y2 in stretches(region[2], region[5]) do
          for x1, x2 in stretches(region[1], region[4]) do
            for _, box in ipairs(scan(ctx, { x1, y1, z1, x2, y2, z2 }, names, seen)) do known[#known + 1] = box end
            ctx.pause()
          end
        end
      end
      if #known == 0 then ctx.warn(("nothing of region %d has been generated"):format(index)) end
      for _, box in ipairs(merge(ctx, known)) do ctx.cover({ box[1], box[2], box[3] }, { box[4], box[5], box[6] }) end
    end
  end,

  read = function(ctx, id) return to_record(ctx, locate(id)) end,
  create = put,
  update = put,

  remove = function(_, record)
    local pos = locate(record.localId)
    core.swap_node(pos, { name = "air" })
    core.get_meta(pos):from_table(nil)
    core.get_node_timer(pos):stop()
  end,

  place = function(_, record, how)
    local pos, offset = record.transform.pos, how.offset or Vector()
    if how.yaw % 360 ~= 0 then return false, "nodes cannot be turned" end
    if offset.x % 1 ~= 0 or offset.y % 1 ~= 0 or offset.z % 1 ~= 0 then return false, "nodes move by whole nodes" end
    record.transform.pos = Vector(math.Round(pos.x), math.Round(pos.y), math.Round(pos.z))
    pos = record.transform.pos
    local furthest = math.max(math.abs(pos.x), math.abs(pos.y), math.abs(pos.z))
    if furthest > MAP_EDGE then return false, "it would be off the map" end
    record.localId = ("%d,%d,%d"):format(pos.x, pos.y, pos.z)
    local there = core.get_node(locate(record.localId)).name
    if there == "ignore" then return false, "the map is not generated at " .. record.localId end
    if there ~= "air" then return false, ("its place %s is occupied by %s"):format(record.localId, there) end
    return record
  end,
}
