-- What an admin would give git: the workload as sorted JSON Lines, written by hand for speed.
-- Usage: luajit dump.lua workload.lua N ROUNDS [varied]

local quote = require("cjson").encode

local varied = arg[4] == "varied"
local NUMBER = varied and "%.17g" or "%.9g"
local TRIPLE = ("[%s,%s,%s]"):format(NUMBER, NUMBER, NUMBER)
local LINE = '{"id":%s,"type":%s,"pos":' .. TRIPLE .. ',"ang":' .. TRIPLE
  .. ',"model":%s,"owner":%s,"material":%s,"skin":%d,"frozen":%s,"health":%d,"color":[%d,%d,%d,%d]%s}\n'
local OPTIONAL = { "charge", "delay", "fuel", "heat", "mass", "price", "range", "volume" }

---@type fun(properties: table): string
local function optional(properties)
  local text = ""
  for _, key in ipairs(OPTIONAL) do
    if properties[key] then text = text .. (',"%s":%.17g'):format(key, properties[key]) end
  end
  for index, link in ipairs(properties.links or {}) do
    text = text .. (',"link%d":[%s,%.17g]'):format(index, quote(link.to), link.weight)
  end
  return text
end

local lines = {}
dofile(arg[1]).capture({
  options = { n = tonumber(arg[2]), rounds = tonumber(arg[3]), varied = varied },
  emit = function(record)
    local pos, ang, own = record.transform.pos, record.transform.ang, record.properties
    local color = own.color
    lines[#lines + 1] = LINE:format(quote(record.localId), quote(record.type), pos[1], pos[2], pos[3], ang[1], ang[2],
      ang[3], quote(own.model), quote(own.owner), quote(own.material), own.skin, tostring(own.frozen), own.health,
      color.r, color.g, color.b, color.a, varied and optional(own) or "")
  end,
})
table.sort(lines)
io.write(table.concat(lines))
