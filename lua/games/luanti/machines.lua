-- The bundled hooks, which get mesecons and pipeworks running again. Both keep state outside the map.

---@type fun(node: table): table
local function definition_of(node)
  return core.registered_nodes[node.name] or {}
end

---@type fun(mesecon: table): luanti.RestoreHook
local function circuits(mesecon)
  return function(pos, node, old_node)
    if old_node.name ~= node.name and definition_of(old_node).mesecons then mesecon.on_dignode(pos, old_node) end
    local roles = definition_of(node).mesecons
    if not roles then return end
    if roles.luacontroller then
      -- The interrupt that it was waiting for is gone, and only the start of its program asks for another.
      local code = core.get_meta(pos):get_string("code")
      if code:find("interrupt", 1, true) then roles.luacontroller.set_program(pos, code) end
      mesecon.receptor_on(pos, mesecon.receptor_get_rules(core.get_node(pos)))
    elseif roles.conductor or roles.receptor or mesecon.is_powered(pos) then
      -- An effector with no power is left out, or a door that was recorded open would be shut.
      mesecon.on_placenode(pos, node)
    end
  end
end

---Older releases of pipeworks take a tube in only through its form, and only from its owner.
---@type fun(pos: table, node: table, channel: string)
local function submit_channel(pos, node, channel)
  local meta = core.get_meta(pos)
  local owner, infotext = meta:get_string("owner"), meta:get_string("infotext")
  local name = channel:match("^([^:;]+)[:;]") or "mapledger"
  meta:set_string("owner", name)
  meta:set_string("channel", "")
  local sender = { get_player_name = function() return name end }
  local fields = { channel = channel, set_channel = "" }
  local worked, problem = pcall(definition_of(node).on_receive_fields, pos, "", fields, sender)
  meta:set_string("owner", owner)
  meta:set_string("channel", channel)
  meta:set_string("infotext", infotext)
  if not worked then error(problem, 0) end
end

---@type fun(node: table): boolean
local function is_teleport_tube(node)
  return node.name:find("^pipeworks:teleport_tube") ~= nil and core.registered_nodes[node.name] ~= nil
end

---@type fun(pipeworks: table): luanti.RestoreHook
local function teleport_tubes(pipeworks)
  return function(pos, node, old_node)
    if is_teleport_tube(old_node) then definition_of(old_node).on_destruct(pos) end
    local channel = is_teleport_tube(node) and core.get_meta(pos):get_string("channel") or ""
    if channel == "" then return end
    if pipeworks.tptube and pipeworks.tptube.set_tube then
      pipeworks.tptube.set_tube(pos, channel, core.get_meta(pos):get_int("can_receive"))
    else
      submit_channel(pos, node, channel)
    end
  end
end

---@param register fun(hook: luanti.RestoreHook)
return function(register)
  local mesecon, pipeworks = rawget(_G, "mesecon"), rawget(_G, "pipeworks")
  if mesecon then register(circuits(mesecon)) end
  if pipeworks then register(teleport_tubes(pipeworks)) end
end
