-- As much of DarkRP as loads doors. Its setters change memory only. `standin.add_darkrp()` installs it.

local G = require("globals")
local standin = require("state")

local Door, players = {}, {}
standin.buyers = players

local function data(door)
  door.DoorData = door.DoorData or {}
  return door.DoorData
end

---DarkRP's commands take a door from its owner before they reserve it. Its setters do not.
local function reserve(door)
  if data(door).owner then standin.fault("a door was reserved while " .. data(door).owner .. " holds its keys") end
end

function Door:isKeysOwnable() return self:GetClass() == "prop_door_rotating" end
function Door:setKeysTitle(title) data(self).title = title ~= "" and title or nil end
function Door:removeAllKeysDoorTeams() data(self).teams = nil end
function Door:removeAllKeysExtraOwners() data(self).coOwners = nil end
function Door:removeAllKeysAllowedToOwn() data(self).invited = nil end
function Door:keysLock() data(self).locked = true end
function Door:keysUnLock() data(self).locked = nil end
function Door:getDoorOwner() return players[data(self).owner] end

---It clears the title and the co-owners, but neither the lock nor who was invited to buy in.
function Door:keysUnOwn(player)
  player = player or self:getDoorOwner()
  if not player or player ~= self:getDoorOwner() then return end
  data(self).owner, data(self).coOwners, data(self).title = nil, nil, nil
  player.doors = player.doors - 1
end

function Door:setKeysNonOwnable(is_disabled)
  if is_disabled then reserve(self) end
  data(self).nonOwnable = is_disabled or nil
end

function Door:setDoorGroup(group)
  if group and not G.RPExtraTeamDoors[group] then standin.fault("a door was given the unknown group " .. group) end
  if group then reserve(self) end
  data(self).group = group
end

function Door:addKeysDoorTeam(team)
  reserve(self)
  data(self).teams = data(self).teams or {}
  table.insert(data(self).teams, G.RPExtraTeams[team].command)
end

local function each_door(name, take)
  for _, row in ipairs(G.sql.Query(("SELECT * FROM %s WHERE map = '%s'"):format(name, standin.map:lower())) or {}) do
    local door = G.ents.GetMapCreatedEntity(tonumber(row.idx))
    if door then take(door, row) end
  end
end

local function load_doors()
  each_door("darkrp_door", function(door, row)
    door:setKeysTitle(row.title ~= "NULL" and row.title ~= "" and row.title or nil)
    door:setKeysNonOwnable(G.tobool(row.isDisabled))
    if row.isLocked == "1" then door:keysLock() end
  end)
  each_door("darkrp_doorgroups", function(door, row)
    if G.RPExtraTeamDoors[row.doorgroup] then door:setDoorGroup(row.doorgroup) end
  end)
  each_door("darkrp_doorjobs", function(door, row)
    for team, job in ipairs(G.RPExtraTeams) do
      if job.command == row.job then door:addKeysDoorTeam(team) end
    end
  end)
end

-- The gamemode loads after autorun, so none of this is there when the agent starts.
function standin.add_darkrp()
  G.hook.Add("InitPostEntity", "DarkRP", function()
    G.DarkRP, G.RPExtraTeamDoors = {}, { Police = { 2 } }
    G.RPExtraTeams = { { command = "citizen" }, { command = "cp" }, { command = "medic" } }
    G.MySQLite = { isMySQL = function() return standin.is_on_mysql == true end }
    for name, method in pairs(Door) do standin.Entity[name] = method end
    load_doors()
  end)
end

function standin.door(id) return data(G.ents.GetMapCreatedEntity(id)) end

---A player buys a door, names and locks it, shares it with one friend and invites another.
function standin.buy(id, name)
  local player = players[name] or { doors = 0, IsValid = function() return true end, Nick = function() return name end }
  players[name], player.doors = player, player.doors + 1
  local door = standin.door(id)
  door.owner, door.title, door.locked, door.coOwners, door.invited = name, "Keep out", true, { "Bob" }, { "Cy" }
end
