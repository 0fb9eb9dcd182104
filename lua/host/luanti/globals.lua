-- What Luanti offers for saving and loading, on saved data.

local clock = require("host.clock")
local json = require("host.luanti.json")
local missing = require("host.missing")
local open_storage = require("host.luanti.storage")
local vector = require("host.luanti.vector")

---@type fun(pos: luanti.Vector, decimals: integer?): string
local function pos_to_string(pos, decimals)
  local format = decimals and "%." .. decimals .. "f" or "%.14g"
  return ("(" .. format .. "," .. format .. "," .. format .. ")"):format(pos.x, pos.y, pos.z)
end

---@type fun(text: string?): luanti.Vector?
local function string_to_pos(text)
  return text and (vector.from_string(text) or vector.from_string("(" .. text .. ")")) or nil
end

---@type mapledger.HostGame
return function(world, disk, bridge)
  local on_mods_loaded = {} ---@type function[]
  local core = {
    serialize = require("host.luanti.serialize"), deserialize = require("host.luanti.deserialize"),
    parse_json = json.parse_json, write_json = json.write_json,
    pos_to_string = pos_to_string, string_to_pos = string_to_pos,
    get_current_modname = bridge.calling_mod,
    register_on_mods_loaded = function(callback) table.insert(on_mods_loaded, callback) end,
    log = function() end,
  }

  function core.get_mod_storage(mod)
    mod = mod or bridge.calling_mod()
    return open_storage(disk, mod or error('name the mod: core.get_mod_storage("mymod")', 0))
  end

  function core.after(delay, callback, ...)
    local arguments, count = { ... }, select("#", ...)
    clock.globals.timer.Simple(delay, function() callback(unpack(arguments, 1, count)) end)
  end

  world.core, world.minetest, world.vector = missing.watch("core", core), core, vector
  return function()
    for _, callback in ipairs(on_mods_loaded) do callback() end
  end
end
