-- Takes from a player what a restore has put back, and returns it after an undo.
--
-- The host says in a file for each order what should be so. What is so is in this mod's storage, which the engine saves
-- together with the players.

local json = require("shared.json")

local LISTS = { "main", "craft" }

---@class luanti.Order
---@field player string
---@field items table<string, integer> How many more the restore left in inventories.
---@field nodes table<string, integer> How many more it left standing, of those that were dug or placed.
---@field is_undone boolean

---@class luanti.Settlement
---@field is_away? boolean
---@field taken table<string, integer>
---@field missing table<string, integer>
---@field returned table<string, integer>
---@field owed table<string, integer> What there was no room to return.

---What digging a node is sure to give.
---@type fun(name: string): string[]
local function drops_of(name)
  local node = core.registered_nodes[name]
  local drop = node and node.drop or node and name or ""
  if type(drop) == "string" then return { drop } end
  for _, entry in ipairs(drop.items or {}) do
    if (entry.rarity or 1) == 1 and not entry.tools and not entry.tool_groups then return entry.items end
  end
  return {}
end

---@type fun(counts: table<string, integer>, name: string, count: integer)
local function add(counts, name, count)
  counts[name] = (counts[name] or 0) + count
end

---@type fun(order: luanti.Order): table<string, integer>
local function wanted_items(order)
  local wanted = {}
  for name, count in pairs(order.items) do add(wanted, ItemStack(name):get_name(), count) end
  for name, count in pairs(order.nodes) do
    for _, drop in ipairs(drops_of(name)) do
      local stack = ItemStack(drop)
      if not stack:is_empty() then add(wanted, stack:get_name(), count * stack:get_count()) end
    end
  end
  return wanted
end

---Gives the stacks as they were, with their wear and metadata. Those that are `owed` were never returned.
---@type fun(inventory: any, order: luanti.Order, owed: string[], result: luanti.Settlement): string[]
local function take(inventory, order, owed, result)
  local wanted, stacks = wanted_items(order), {}
  for index, text in ipairs(owed) do
    stacks[index] = text
    add(wanted, ItemStack(text):get_name(), -ItemStack(text):get_count())
  end
  for _, list in ipairs(LISTS) do
    for slot, stack in ipairs(inventory:get_list(list) or {}) do
      local name = stack:get_name()
      if (wanted[name] or 0) > 0 then
        local part = stack:take_item(math.min(wanted[name], stack:get_count()))
        inventory:set_stack(list, slot, stack)
        stacks[#stacks + 1] = part:to_string()
        add(wanted, name, -part:get_count())
        add(result.taken, name, part:get_count())
      end
    end
  end
  for name, count in pairs(wanted) do result.missing[name] = count > 0 and count or nil end
  return stacks
end

---Gives the stacks that there is no room for.
---@type fun(inventory: any, stacks: string[], result: luanti.Settlement): string[]
local function give(inventory, stacks, result)
  local left = {}
  for _, text in ipairs(stacks) do
    local stack = ItemStack(text)
    local rest = inventory:add_item("main", stack)
    local given = stack:get_count() - rest:get_count()
    if given > 0 then add(result.returned, stack:get_name(), given) end
    if not rest:is_empty() then
      left[#left + 1] = rest:to_string()
      add(result.owed, rest:get_name(), rest:get_count())
    end
  end
  return left
end

---@type fun(counts: table<string, integer>): string
local function spell(counts)
  local phrases = {}
  for name, count in pairs(counts) do phrases[#phrases + 1] = ("%d %s"):format(count, name) end
  table.sort(phrases)
  return table.concat(phrases, ", ")
end

---Call it while the mod loads. Gives the answer to the host's request `settle`.
---@param game mapledger.Game
---@param folder string In the world's.
---@param notebook mapledger.Notebook?
---@return fun(job: mapledger.Job, name: string): luanti.Settlement
return function(game, folder, notebook)
  local storage = core.get_mod_storage()

  ---@type fun(player: string, did: string, counts: table<string, integer>)
  local function report(player, did, counts)
    if not next(counts) then return end
    core.log("action", ("[mapledger] %s %s %s"):format(player, did, spell(counts)))
    if notebook then notebook:write({ is = "player", by = player, did = did, what = spell(counts) }) end
  end

  ---@type fun(name: string, only_for: string?): luanti.Settlement
  local function settle(name, only_for)
    local text = assert(game.files.read(folder .. "/" .. name), "the order is gone")
    local order = json.decode(text) --[[@as luanti.Order]]
    local result = { taken = {}, missing = {}, returned = {}, owed = {} }
    -- Nil while the order has taken nothing and owes nothing.
    local held = core.deserialize(storage:get(name) or "return nil")
    local has_taken = held ~= nil and not held.is_owed
    local is_settled = order.is_undone and held == nil or not order.is_undone and has_taken
    if is_settled or only_for and only_for ~= order.player then return result end
    local player = core.get_player_by_name(order.player)
    result.is_away = not player
    if not player then return result end

    if order.is_undone then
      local owed = give(player:get_inventory(), held, result) --[[@as table]]
      owed.is_owed = true
      storage:set_string(name, owed[1] and core.serialize(owed) or "")
    else
      storage:set_string(name, core.serialize(take(player:get_inventory(), order, held or {}, result)))
    end
    report(order.player, "gave up", result.taken)
    report(order.player, "no longer had", result.missing)
    report(order.player, "got back", result.returned)
    if next(result.taken) then
      core.chat_send_player(order.player, "Taken from you, since it was put back: " .. spell(result.taken))
    end
    return result
  end

  core.register_on_joinplayer(function(player)
    local names = game.files.list(folder)
    table.sort(names)
    for _, name in ipairs(names) do
      local worked, problem = true, nil
      if name:find("^%d+%.json$") then worked, problem = pcall(settle, name, player:get_player_name()) end
      if not worked then game.log(("cannot carry out %s/%s: %s"):format(folder, name, tostring(problem))) end
    end
  end)
  return function(_, name) return settle(name:match("^%d+%.json$")) end
end
