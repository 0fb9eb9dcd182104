-- What Garry's Mod offers for saving and loading, on saved data.

local hooks = require("host.hooks")
local json = require("host.gmod.json")
local missing = require("host.missing")
local new_file = require("host.gmod.file")
local new_sql = require("host.gmod.sql")

local START_UP = { "PreGamemodeLoaded", "OnGamemodeLoaded", "PostGamemodeLoaded", "Initialize", "InitPostEntity" }

---@type mapledger.HostGame
return function(world, disk, bridge)
  world.file = missing.watch("file", new_file(disk))
  world.sql = missing.watch("sql", new_sql(disk))
  world.SQLStr = world.sql.SQLStr
  world.util = missing.watch("util", {
    JSONToTable = json.JSONToTable, TableToJSON = json.TableToJSON,
    Compress = bridge.compress, Decompress = bridge.decompress,
    Base64Encode = bridge.encode_base64, Base64Decode = bridge.decode_base64,
  })

  function world.include(path)
    local source, problem = bridge.include(path)
    if not source then error(problem, 0) end
    return setfenv(source.chunk or error(source.problem, 0), world)()
  end

  return function()
    for _, event in ipairs(START_UP) do hooks.run_once(event) end
  end
end
