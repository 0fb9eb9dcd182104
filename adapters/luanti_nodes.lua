-- Luanti's nodes with metadata: chests, signs, doors, furnaces, protectors. The localId is "x,y,z".
--
-- Options:
--   regions  = [{ min = [x, y, z], max = [x, y, z] }]   where to look
--   nodes    = ["group:name", "mod:node"]               also captured when they have no metadata
--   volatile = { "mod:node" = ["key"] }                 fields that are restored but are no change
--   private  = { "mod:node" = ["key"] }                 fields to keep from clients although a form names them
--   displays = { "mod:node" = "mod:entity" }            the entity with which a node shows what it holds

local DEFAULT_REGIONS = { { min = { -200, -30, -200 }, max = { 200, 60, 200 } } }
local ANY = { optional = true }
local MAX_VOLUME, MAP_EDGE, BLOCK = 2 ^ 28, 31007, 16
-- A wooden door has no metadata until it is first used, and its upper half never has.
local NAMED_NODES = { "group:door", "doors:hidden" }
local FURNACE_FIELDS = { "formspec", "infotext", "fuel_time", "fuel_totaltime", "src_time", "timer_elapsed" }
local QUOTE = ('"'):byte()
local STATE_SUFFIXES = { "_active$", "_open$", "_on$", "_off$", "_lit$", "_hidden$" }
local MAX_DROP_HOPS, MAX_NAMED_BLOCKS, ACTIVATION_SECONDS = 4, 10, 10

---@class Display
---@field entity string
---@field rise integer How many nodes above its own the entity is.

---@type table<string, Display>
local DISPLAYS = {
  ["xdecor:itemframe"] = { entity = "xdecor:f_item", rise = 0 },
  ["xdecor:enchantment_table"] = { entity = "xdecor:book_open", rise = 1 },
}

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

-- What a node is

---@type fun(name: string): string
local function without_state(name)
  if name:find("door") then name = name:gsub("_[a-d]$", ""):gsub("(_[bt])_[12]$", "%1") end
  for _, suffix in ipairs(STATE_SUFFIXES) do name = name:gsub(suffix, "") end
  return name
end

---The item that digging a node always gives, if that is a single one.
---@type fun(definition: table): string?
local function sole_drop(definition)
  local drop = definition.drop
  if type(drop) == "table" then
    local choice = drop.items and #drop.items == 1 and drop.items[1]
    drop = choice and not choice.rarity and choice.items and #choice.items == 1 and choice.items[1]
  end
  local stack = type(drop) == "string" and ItemStack(drop)
  return stack and stack:get_count() == 1 and stack:get_name() or nil
end

---The node that this one is a state of. Stone drops cobble without being a state of it, so a drop counts only if the
---node is hidden from the creative inventory, or the two names begin with the same word.
---@type fun(name: string): string?
local function base_of(name)
  local definition = core.registered_nodes[name]
  local base = definition and sole_drop(definition)
  -- A bed's head drops the foot, but is another half and no state.
  if not base or base == name or core.get_item_group(name, "bed") > 0 then return nil end
  if name:sub(1, #base + 1) == base .. "_" then return base end
  if not core.registered_nodes[base] then return nil end
  local is_hidden = core.get_item_group(name, "not_in_creative_inventory") > 0
  return (is_hidden or name:match("^[^:]*:%a*") == base:match("^[^:]*:%a*")) and base or nil
end

---What a node stays when it is opened, lit, switched or joined to a neighbour.
---@type fun(ctx: mapledger.Context, name: string): string
local function family(ctx, name)
  local known = ctx.state.families or {}
  ctx.state.families = known
  if not known[name] then
    local base = name
    for _ = 1, MAX_DROP_HOPS do base = base_of(base) or base end
    known[name] = without_state(base)
  end
  return known[name]
end

---A node's entry in an option that is keyed by its type, or by its name with or without a state.
---@type fun(ctx: mapledger.Context, option: string, name: string): any
local function option_for(ctx, option, name)
  local entries = ctx.options[option]
  return entries and (entries[family(ctx, name)] or entries[without_state(name)] or entries[name])
end

---@type fun(pos: table): string
local function position_id(pos)
  return pos.x .. "," .. pos.y .. "," .. pos.z
end

---For each half of a door or a bed, where the lower half or the foot is.
---@type fun(pos: table, node: table): table?
local function main_half(pos, node)
  local name = node.name
  local is_door = name:find("door") ~= nil
  if name == "doors:hidden" or is_door and name:find("_t_[12]$") then return vector.add(pos, vector.new(0, -1, 0)) end
  if core.get_item_group(name, "door") > 0 or is_door and name:find("_b_[12]$") then return pos end
  local bed = core.get_item_group(name, "bed")
  if bed == 2 then return vector.subtract(pos, core.facedir_to_dir(node.param2 % 4)) end
  return bed == 1 and pos or nil
end

---What the engine turns the name of a node or an item into when it reads it.
---@type fun(name: string): string
local function current_name(name)
  return core.registered_aliases[name] or name
end

---@type fun(name: string, list: string[]): boolean
local function is_among(name, list)
  for _, wanted in ipairs(list) do
    local group = wanted:match("^group:(.*)")
    if current_name(wanted) == name or group and core.get_item_group(name, group) > 0 then return true end
  end
  return false
end

---@type fun(ctx: mapledger.Context, name: string): boolean
local function is_named(ctx, name)
  return is_among(name, NAMED_NODES) or is_among(name, ctx.options.nodes or {})
end

-- Reading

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

---All that the map holds at one position.
---@class NodeState
---@field node { name: string, param2: integer }
---@field fields table<string, string>
---@field lists table<string, table>
---@field timeout number 0 if its timer is not running.
---@field elapsed number

---@type fun(ctx: mapledger.Context, pos: table, state: NodeState): mapledger.NewRecord
local function describe(ctx, pos, state)
  local name, fields = state.node.name, state.fields
  local kind = family(ctx, name)
  local volatile = option_for(ctx, "volatile", name) or kind:find("furnace", 1, true) and FURNACE_FIELDS
  local extra
  if volatile or state.timeout > 0 then
    extra = { fields = {}, timeout = state.timeout, elapsed = state.elapsed }
    for _, key in ipairs(volatile or {}) do extra.fields[key], fields[key] = fields[key], nil end
  end
  local main = main_half(pos, state.node)
  if main then
    extra = extra or {}
    extra.mapledger_whole = position_id(main)
  end
  -- A chest is open only while a player looks into it, and one restored open would never close.
  local closed = next(state.lists) and name:match("^(.*)_open$")
  return {
    localId = position_id(pos),
    type = kind,
    label = fields.text or fields.owner,
    transform = { pos = { pos.x, pos.y, pos.z } },
    properties = {
      node = core.registered_nodes[closed] and closed or name,
      param2 = state.node.param2,
      fields = fields,
      inventory = state.lists,
    },
    extra = extra,
  }
end

---The reverse of `describe`.
---@type fun(record: mapledger.Record): NodeState
local function state_of(record)
  local properties, extra = record.properties, record.extra or {}
  return {
    node = { name = properties.node, param2 = properties.param2 },
    fields = table.Merge(table.Copy(extra.fields or {}), properties.fields),
    lists = properties.inventory,
    timeout = extra.timeout or 0,
    elapsed = extra.elapsed or 0,
  }
end

---Nil for a node that has nothing to capture.
---@type fun(ctx: mapledger.Context, pos: table): mapledger.NewRecord?
local function to_record(ctx, pos)
  local node, meta = core.get_node(pos), core.get_meta(pos)
  if node.name == "ignore" then return nil end
  local stored = meta:to_table()
  local lists = {}
  for name, list in pairs(stored.inventory) do
    local width = meta:get_inventory():get_width(name)
    lists[name] = { size = #list, width = width > 0 and width or nil, slots = slots_of(list) }
  end
  if not (next(stored.fields) or next(lists) or is_named(ctx, node.name)) then return nil end
  local timer = core.get_node_timer(pos)
  return describe(ctx, pos, {
    node = node, fields = stored.fields, lists = lists, timeout = timer:get_timeout(), elapsed = timer:get_elapsed(),
  })
end

---Loads the map block that a box is in, and gives the nodes with metadata in the box, or nil and why it cannot.
---Unlike `load_area` it makes no blank block where the map was never generated.
---@type fun(min: table, max: table): table[]?, string?
local function load_block(min, max)
  local worked, found = pcall(core.find_nodes_with_meta, min, max)
  if worked then return found end
  local low = vector.multiply(vector.floor(vector.divide(min, BLOCK)), BLOCK)
  local high = vector.add(low, BLOCK - 1)
  local cause = tostring(found):match("[^\n]*")
  return nil, ("the map block from %s to %s cannot be read (%s)"):format(position_id(low), position_id(high), cause)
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
  local found, problem = load_block(min, max)
  if not found then
    table.insert(ctx.state.damage, problem)
    return {}
  end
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

-- Entities that belong to a node

---@type fun(ctx: mapledger.Context, name: string): Display?
local function display_of(ctx, name)
  local entity = option_for(ctx, "displays", name)
  return entity and { entity = entity, rise = 0 } or DISPLAYS[name]
end

---Removes the entities that were shown at a position, and has the mod of the node that is there now show its own.
---@type fun(ctx: mapledger.Context, pos: table, displays: Display[])
local function redraw(ctx, pos, displays)
  for _, display in ipairs(displays) do
    local cell = vector.add(pos, vector.new(0, display.rise, 0))
    for _, object in ipairs(core.get_objects_inside_radius(cell, 1)) do
      local entity = object:get_luaentity()
      if entity and entity.name == display.entity and vector.equals(vector.round(object:get_pos()), cell) then
        object:remove()
      end
    end
  end
  -- Mods bring back a lost entity from the node's timer, or whenever its block is loaded.
  local node = core.get_node(pos)
  if not display_of(ctx, node.name) then return end
  local on_timer = core.registered_nodes[node.name].on_timer
  if on_timer then on_timer(vector.new(pos), 0) end
  for _, modifier in ipairs(core.registered_lbms) do
    if modifier.run_at_every_load and modifier.action and is_among(node.name, modifier.nodenames) then
      modifier.action(vector.new(pos), node, 0)
    end
  end
end

---The entities of a block that is not active are stored in it, where no mod can see them.
---@type fun(pos: table): boolean
local function is_active(pos)
  return not core.compare_block_status or core.compare_block_status(pos, "active") == true
end

---@class Redraw
---@field pos table
---@field displays Display[]

---Redraws now if it can, and otherwise leaves it to `finish`. `names` are the node before a write and after it.
---@type fun(ctx: mapledger.Context, pos: table, names: string[])
local function follow_node(ctx, pos, names)
  local displays = {}
  for _, name in ipairs(names) do displays[#displays + 1] = display_of(ctx, name) end
  if #displays == 0 then return end
  if is_active(pos) then
    redraw(ctx, pos, displays)
  else
    ctx.state.waiting = ctx.state.waiting or {}
    table.insert(ctx.state.waiting, { pos = pos, displays = displays })
  end
end

---Activates as many of the blocks as the server allows at once, redraws there, and gives what is left to do.
---@type fun(ctx: mapledger.Context, waiting: Redraw[]): Redraw[]
local function redraw_some(ctx, waiting)
  local held, left = {}, {}
  for _, job in ipairs(waiting) do table.insert(core.forceload_block(job.pos, true) and held or left, job) end
  local deadline = CurTime() + ACTIVATION_SECONDS
  local worked, problem = pcall(function()
    for _, job in ipairs(held) do
      while not is_active(job.pos) and CurTime() < deadline do ctx.wait() end
      if is_active(job.pos) then redraw(ctx, job.pos, job.displays) else table.insert(left, job) end
      ctx.pause()
    end
  end)
  for _, job in ipairs(held) do core.forceload_free_block(job.pos, true) end
  if not worked then error(problem, 0) end
  return left
end

-- Writing

---@type fun(id: string): table
local function position_of(id)
  local x, y, z = id:match("^(%-?%d+),(%-?%d+),(%-?%d+)$")
  return { x = assert(tonumber(x), "the localId is no position"), y = tonumber(y), z = tonumber(z) }
end

---The position of a localId, with its block loaded.
---@type fun(id: string): table
local function locate(id)
  local pos = position_of(id)
  local found, problem = load_block(pos, pos)
  if not found then error(problem, 0) end
  return pos
end

---The head of the bed whose foot this is, unless the head is an object itself and so has steps of its own.
---@type fun(ctx: mapledger.Context, pos: table, foot: table): table?, string?
local function plain_head(ctx, pos, foot)
  if core.get_item_group(foot.name, "bed") ~= 1 then return nil end
  local name = foot.name:gsub("_bottom$", "_top")
  if not core.registered_nodes[name] or name == foot.name or is_named(ctx, name) then return nil end
  local head = vector.add(pos, core.facedir_to_dir(foot.param2 % 4))
  local found = load_block(head, head)
  if not found or #found > 0 then return nil end
  return head, name
end

---Changes the node alone, with no callback. A bed's head goes with its foot.
---@type fun(ctx: mapledger.Context, pos: table, node: table)
local function swap(ctx, pos, node)
  local old_head, old_name = plain_head(ctx, pos, core.get_node(pos))
  if old_head and core.get_node(old_head).name == old_name then core.swap_node(old_head, { name = "air" }) end
  core.swap_node(pos, node)
  local head, name = plain_head(ctx, pos, node)
  if head and core.get_node(head).name ~= "ignore" then core.swap_node(head, { name = name, param2 = node.param2 }) end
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
  local pos = locate(record.localId)
  local state = state_of(record)
  local fields = state.fields
  if not core.registered_nodes[state.node.name] then
    error(("this server has no node %s; is its mod missing?"):format(tostring(state.node.name)), 0)
  end
  local replaced = core.get_node(pos).name
  assert(replaced ~= "ignore", "the map is not generated there")
  local lists = {}
  for name, list in pairs(state.lists) do lists[name] = to_stacks(list) end

  swap(ctx, pos, state.node)
  local meta = core.get_meta(pos)
  local old, inventory = meta:to_table(), meta:get_inventory()
  for key in pairs(old.fields) do
    if not fields[key] then meta:set_string(key, "") end
  end
  local private = option_for(ctx, "private", state.node.name) or {}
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
    inventory:set_width(name, state.lists[name].width or 0)
  end
  local timer = core.get_node_timer(pos)
  if state.timeout > 0 then timer:set(state.timeout, state.elapsed) else timer:stop() end
  follow_node(ctx, pos, { replaced, state.node.name })
end

---Gives the items that a mod has renamed their present names.
---@type fun(list: table)
local function rename_items(list)
  for index, slot in pairs(list.slots) do
    local name = type(slot) == "table" and slot.name or slot:match("^%S*")
    if current_name(name) ~= name then list.slots[index] = slots_of(to_stacks({ size = 1, slots = { slot } }))[1] end
  end
end

---@type mapledger.Adapter
return {
  id = "luanti_nodes",
  description = "Nodes with metadata: chests, signs, doors, machines",
  -- Their values are judged where they are used, which can say more than a rule.
  options = { regions = ANY, nodes = ANY, volatile = ANY, private = ANY, displays = ANY },
  scope = "persistent",
  version = 1,
  live_only = true,

  ready = function()
    return core.get_node ~= nil, "a fixture has no map"
  end,

  capture = function(ctx)
    local names, seen = { unpack(NAMED_NODES) }, {}
    for _, name in ipairs(ctx.options.nodes or {}) do names[#names + 1] = name end
    if not ctx.options.regions then ctx.warn("with no `regions` option it looks only near the origin") end
    ctx.cover()
    local damage = {}
    ctx.state.damage = damage
    for index, region in ipairs(regions(ctx)) do
      local known = {}
      local damaged_before = #damage
      for z1, z2 in stretches(region[3], region[6]) do
        for y1, y2 in stretches(region[2], region[5]) do
          for x1, x2 in stretches(region[1], region[4]) do
            for _, box in ipairs(scan(ctx, { x1, y1, z1, x2, y2, z2 }, names, seen)) do known[#known + 1] = box end
            ctx.pause()
          end
        end
      end
      if #known == 0 and #damage == damaged_before then
        ctx.warn(("nothing of region %d has been generated"):format(index))
      end
      for _, box in ipairs(merge(ctx, known)) do ctx.cover({ box[1], box[2], box[3] }, { box[4], box[5], box[6] }) end
    end
    for index = 1, math.min(#damage, MAX_NAMED_BLOCKS) do ctx.warn(damage[index] .. ", so it is left out") end
    if #damage > MAX_NAMED_BLOCKS then ctx.warn(("%d map blocks cannot be read in all"):format(#damage)) end
  end,

  read = function(ctx, id) return to_record(ctx, locate(id)) end,
  create = put,
  update = put,

  remove = function(ctx, record)
    local pos = locate(record.localId)
    local removed = core.get_node(pos).name
    swap(ctx, pos, { name = "air" })
    core.get_meta(pos):from_table(nil)
    core.get_node_timer(pos):stop()
    follow_node(ctx, pos, { removed })
  end,

  finish = function(ctx)
    local waiting = ctx.state.waiting or {}
    while #waiting > 0 do
      local left = redraw_some(ctx, waiting)
      if #left == #waiting then
        local message = "%d nodes, such as the one at %s, may show what they held before: no block could be activated"
        ctx.warn(message:format(#left, position_id(left[1].pos)))
        return
      end
      waiting = left
    end
  end,

  -- Describing it anew also brings the type of an older Version's record up to date.
  adapt = function(ctx, record)
    local properties = record.properties
    -- What is no node is left to fail in its own step.
    if not (isstring(properties.node) and istable(properties.fields) and istable(properties.inventory)) then return end
    local state = state_of(record)
    state.node.name = current_name(state.node.name)
    for _, list in pairs(state.lists) do rename_items(list) end
    return describe(ctx, position_of(record.localId), state)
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
    local spot = position_of(record.localId)
    local found, problem = load_block(spot, spot)
    if not found then return false, problem end
    local there = core.get_node(spot).name
    if there == "ignore" then return false, "the map is not generated at " .. record.localId end
    if there ~= "air" then return false, ("its place %s is occupied by %s"):format(record.localId, there) end
    return record
  end,
}
