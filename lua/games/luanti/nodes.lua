-- Writes the nodes of a whole map's restore. `src/worlds/map/agent.rs` sends them, in pieces of one block each.
--
-- The engine writes a block back whole. So a piece is read, checked and written within one server step.

local contents = require("games.luanti.contents")
local generate = require("games.luanti.generate")
local hooks = require("games.luanti.hooks")

local NODE_BYTES = 9
local MAX_WARNINGS = 10
local SIDES = { { 1, 0, 0 }, { -1, 0, 0 }, { 0, 1, 0 }, { 0, -1, 0 }, { 0, 0, 1 }, { 0, 0, -1 } }

---@class luanti.Piece
---@field corner table The block's lowest node.
---@field is_lost boolean Whether the block comes back, so that whatever the generator put there may go.
---@field names string[]
---@field nodes string For each: its index, the expected name and param2, and the wanted name, param2 and param1.
---@field holders table<integer, { expected: luanti.Contents, wanted: luanti.Contents }> By index.

---The nodes of a piece that were written, in three lists.
---@class luanti.Written
---@field corner table
---@field indexes integer[]
---@field old_ids integer[]
---@field old_param2 integer[]

---A node that is left alone. With no reason, it has changed since the plan.
---@alias luanti.Left { x: integer, y: integer, z: integer, why: string? }

-- Reused, since three new lists for each block would keep the collector busy.
local ids, param1, param2 = {}, {}, {}

---@type fun(corner: table, index: integer): table
local function position(corner, index)
  local rows = math.floor(index / 16)
  return { x = corner.x + index % 16, y = corner.y + rows % 16, z = corner.z + math.floor(rows / 16) }
end

---A table that fills itself in.
---@type fun(compute: fun(key: any): any): table
local function memo(compute)
  local function fill(known, key)
    known[key] = compute(key)
    return known[key]
  end
  return setmetatable({}, { __index = fill })
end

local definitions = memo(function(id) return core.registered_nodes[core.get_name_from_content_id(id)] or {} end)

---By index, the nodes of a block that have metadata.
---@type fun(corner: table): table<integer, true>
local function holders_in(corner)
  local found = {}
  for _, pos in ipairs(core.find_nodes_with_meta(corner, vector.add(corner, 15))) do
    found[(pos.z - corner.z) * 256 + (pos.y - corner.y) * 16 + pos.x - corner.x] = true
  end
  return found
end

---Calls `visit` with each node's index, and the five numbers that follow it.
---@type fun(piece: luanti.Piece, visit: function)
local function each_node(piece, visit)
  for at = 1, #piece.nodes, NODE_BYTES do
    local a, b, c, d, old_param2, e, f, new_param2, new_param1 = piece.nodes:byte(at, at + NODE_BYTES - 1)
    visit(a * 256 + b, c * 256 + d, old_param2, e * 256 + f, new_param2, new_param1)
  end
end

---@type fun(left: luanti.Left[], corner: table, index: integer, why: string?)
local function leave(left, corner, index, why)
  left[#left + 1] = position(corner, index)
  left[#left].why = why
end

---Changes the three lists for each node that is still as the plan found it, or already as it is to be.
---@type fun(piece: luanti.Piece, has_metadata: table<integer, true>, left: luanti.Left[]): luanti.Written
local function choose(piece, has_metadata, left)
  local corner, names = piece.corner, piece.names
  local written = { corner = corner, indexes = {}, old_ids = {}, old_param2 = {} }
  local id_of = memo(function(number)
    local is_known, id = pcall(core.get_content_id, names[number])
    return is_known and id
  end)
  local function holds(index, side)
    local holder = piece.holders[index]
    if not (holder or has_metadata[index]) then return true end
    return contents.match(position(corner, index), holder and holder[side] or contents.NONE)
  end

  each_node(piece, function(index, old_name, old_param2, new_name, new_param2, new_param1)
    local slot, expected, wanted = index + 1, id_of[old_name], id_of[new_name]
    local found = ids[slot]
    if not wanted then
      return leave(left, corner, index, ("this server has no node %s; is its mod missing?"):format(names[new_name]))
    end
    -- Air, fire and liquids never stand still, and any player may build over them.
    local is_loose = expected and definitions[expected].buildable_to and definitions[found].buildable_to
    local may_write = piece.is_lost
      or (is_loose or found == expected and param2[slot] == old_param2) and holds(index, "expected")
      or found == wanted and param2[slot] == new_param2 and holds(index, "wanted")
    if not may_write then return leave(left, corner, index) end

    local count = #written.indexes + 1
    written.indexes[count], written.old_ids[count], written.old_param2[count] = index, found, param2[slot]
    ids[slot], param2[slot] = wanted, new_param2
    -- The engine works out light, but other nodes may keep a mod's data there.
    if definitions[wanted].paramtype ~= "light" then param1[slot] = new_param1 end
  end)
  return written
end

---A node's old metadata and timer would stay under the new one.
---@type fun(piece: luanti.Piece, written: luanti.Written, has_metadata: table<integer, true>, left: luanti.Left[])
local function write_contents(piece, written, has_metadata, left)
  for number, index in ipairs(written.indexes) do
    local holder = piece.holders[index]
    if holder or has_metadata[index] or definitions[written.old_ids[number]].on_timer then
      local pos, wanted = position(piece.corner, index), holder and holder.wanted or contents.NONE
      if holder or has_metadata[index] then contents.write(pos, wanted) end
      local timer = core.get_node_timer(pos)
      if wanted.timeout then timer:set(wanted.timeout, wanted.elapsed) else timer:stop() end
    end
  end
  for _, index in ipairs(written.indexes) do
    local holder = piece.holders[index]
    if holder and not contents.match(position(piece.corner, index), holder.wanted) then
      leave(left, piece.corner, index, "its metadata does not read back as it was written")
    end
  end
end

---@type fun(piece: luanti.Piece, left: luanti.Left[]): luanti.Written
local function write_piece(piece, left)
  local has_metadata = holders_in(piece.corner)
  -- A write would make a blank block, which the generator later runs over.
  if not core.get_node_or_nil(piece.corner) then error("its map block is gone", 0) end
  local manip = VoxelManip(piece.corner, piece.corner)
  manip:get_data(ids)
  manip:get_light_data(param1)
  manip:get_param2_data(param2)
  local written = choose(piece, has_metadata, left)
  if written.indexes[1] then
    manip:set_data(ids)
    manip:set_light_data(param1)
    manip:set_param2_data(param2)
    manip:write_to_map(true)
    write_contents(piece, written, has_metadata, left)
  end
  if manip.close then manip:close() end
  return written
end

---Liquid stands still beside a node that was written this way, until it is told to look again.
---@type fun(pos: table, old_id: integer)
local function stir(pos, old_id)
  local now = core.registered_nodes[core.get_node(pos).name] or {}
  if now.floodable or (now.liquidtype or "none") ~= "none" then core.transforming_liquid_add(pos) end
  if (definitions[old_id].liquidtype or "none") == "none" then return end
  for _, side in ipairs(SIDES) do
    core.transforming_liquid_add({ x = pos.x + side[1], y = pos.y + side[2], z = pos.z + side[3] })
  end
end

---It comes after all pieces, so that a wall is up before its water flows, and a wire finds its neighbours.
---@type fun(job: mapledger.Job, all: luanti.Written[])
local function follow_up(job, all)
  local warnings = 0
  local function warn(problem)
    warnings = warnings + 1
    if warnings > MAX_WARNINGS then return end
    job:send("warning")
    job:send("luanti_map: " .. problem)
  end
  for _, written in ipairs(all) do
    for number, index in ipairs(written.indexes) do
      local pos, old_id = position(written.corner, index), written.old_ids[number]
      stir(pos, old_id)
      if hooks.are_any() then
        hooks.run(pos, { name = core.get_name_from_content_id(old_id), param2 = written.old_param2[number] }, warn)
      end
      job:pause()
    end
  end
end

---@param job mapledger.Job
---@param pieces luanti.Piece[]
---@return luanti.Left[]
return function(job, pieces)
  local lost, left, all = {}, {}, {}
  for _, piece in ipairs(pieces) do lost[#lost + 1] = piece.is_lost and piece.corner or nil end
  local problems = generate(job, lost)
  for _, piece in ipairs(pieces) do
    if job.is_abandoned then break end
    ---@type boolean, any
    local worked, outcome = false, problems[piece.corner]
    if not outcome then worked, outcome = pcall(write_piece, piece, left) end
    if worked then
      all[#all + 1] = outcome
    else
      local why = tostring(type(outcome) == "table" and outcome.message or outcome):match("[^\n]*")
      each_node(piece, function(index) leave(left, piece.corner, index, why) end)
    end
    job:pause()
  end
  follow_up(job, all)
  return left
end
