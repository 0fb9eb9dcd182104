-- Has the game generate a lost block anew. Only then does it count as generated, and stay as a restore writes it.
--
-- The generator works on a whole chunk and a shell around it, and carves caves and plants trees in the blocks that are
-- there already. So those are copied first, and put back afterwards.

local BLOCK = 16
local PATIENCE_SECONDS = 120

---The positions with metadata in a block, or nil if it cannot be decoded. This loads it, and makes no blank one.
---@type fun(corner: table): table[]?
local function holders_in(corner)
  local worked, found = pcall(core.find_nodes_with_meta, corner, vector.add(corner, BLOCK - 1))
  return worked and found or nil
end

---How many blocks a chunk has along each side, and the first block of the chunk that has this node.
---@type fun(pos: table): integer, table
local function chunk_of(pos)
  local size = math.floor(tonumber(core.get_mapgen_setting("chunksize")) or 5)
  local offset = math.floor(size / 2)
  return size, vector.apply(pos, function(at) return math.floor((at / BLOCK + offset) / size) * size - offset end)
end

---The lowest nodes of all blocks that generating this one can change.
---@type fun(corner: table): table[]
local function reach_of(corner)
  local size, first = chunk_of(corner)
  local corners = {}
  for z = first.z - 1, first.z + size do
    for y = first.y - 1, first.y + size do
      for x = first.x - 1, first.x + size do corners[#corners + 1] = vector.new(x * BLOCK, y * BLOCK, z * BLOCK) end
    end
  end
  return corners
end

---@type fun(job: mapledger.Job, corner: table): boolean
local function emerge(job, corner)
  local result, deadline = nil, job.game.clock() + PATIENCE_SECONDS
  core.emerge_area(corner, corner, function(_, action) result = action end)
  repeat job:wait() until result or job.game.clock() > deadline
  return result ~= nil and result ~= core.EMERGE_CANCELLED and result ~= core.EMERGE_ERRORED
end

---@class luanti.BlockCopy
---@field corner table
---@field manip any
---@field holders table<number, true> By the hash of their position, the nodes that had metadata.

local old_ids, new_ids = {}, {}

---@type fun(copy: luanti.BlockCopy)
local function put_back(copy)
  local unknown = core.CONTENT_IGNORE
  local now = VoxelManip(copy.corner, copy.corner)
  copy.manip:get_data(old_ids)
  now:get_data(new_ids)
  if now.close then now:close() end
  local is_changed = false
  for index = 1, BLOCK ^ 3 do
    if old_ids[index] ~= new_ids[index] and old_ids[index] ~= unknown then is_changed = true end
  end
  if not is_changed then return end
  -- Such as the loot of a dungeon's chest, which must not stay under the stone that comes back.
  for _, pos in ipairs(holders_in(copy.corner) or {}) do
    local old = copy.manip:get_node_at(pos).name
    if not copy.holders[core.hash_node_position(pos)] and old ~= "ignore" and old ~= core.get_node(pos).name then
      core.get_meta(pos):from_table(nil)
    end
  end
  -- The engine leaves out the nodes that the copy does not know.
  copy.manip:write_to_map(true)
end

---Gives why it could not, if it could not.
---@type fun(job: mapledger.Job, corner: table): string?
local function generate_chunk(job, corner)
  local copies = {}
  for _, neighbour in ipairs(reach_of(corner)) do
    local found = holders_in(neighbour)
    -- The generator would stop the server over it.
    if not found then
      return "the map block at " .. core.pos_to_string(neighbour) .. " cannot be decoded either; select it too"
    end
    if core.get_node_or_nil(neighbour) then
      local copy = { corner = neighbour, manip = VoxelManip(neighbour, neighbour), holders = {} }
      for _, pos in ipairs(found) do copy.holders[core.hash_node_position(pos)] = true end
      copies[#copies + 1] = copy
    end
    job:pause()
  end
  local is_generated = emerge(job, corner)
  for _, copy in ipairs(copies) do
    put_back(copy)
    if copy.manip.close then copy.manip:close() end
    job:pause()
  end
  return not is_generated and "the game did not generate its lost map block" or nil
end

---@param job mapledger.Job
---@param corners table[] The lowest nodes of the lost blocks.
---@return table<table, string> # By corner, why a block could not be generated.
return function(job, corners)
  for _, corner in ipairs(corners) do
    if not job.is_abandoned and not holders_in(corner) then core.delete_area(corner, corner) end
    job:pause()
  end
  local problems, problem_of_chunk = {}, {}
  for _, corner in ipairs(corners) do
    local chunk = core.pos_to_string(select(2, chunk_of(corner)))
    if problem_of_chunk[chunk] == nil and not job.is_abandoned then
      problem_of_chunk[chunk] = generate_chunk(job, corner) or false
    end
    problems[corner] = problem_of_chunk[chunk] or nil
  end
  return problems
end
