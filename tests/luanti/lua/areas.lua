-- Stands in for the `areas` mod: its table, its index and its file.
-- luacheck: globals areas, read globals core

local FILE = core.get_worldpath() .. "/areas.dat"

areas = { areas = {}, indexed = 0 }

function areas:populateStore()
  self.indexed = 0
  for _ in pairs(self.areas) do self.indexed = self.indexed + 1 end
end

function areas:save()
  assert(core.safe_file_write(FILE, assert(core.write_json(self.areas))))
end

function areas:add(id, owner, parent)
  local pos1, pos2 = { x = 9, y = 0, z = id }, { x = -9, y = 5, z = 20 }
  self.areas[id] = { name = "Plot " .. id, owner = owner, parent = parent, pos1 = pos1, pos2 = pos2 }
end

local file = io.open(FILE, "rb")
if file then
  areas.areas = core.parse_json(file:read("*a"))
  file:close()
end
areas:populateStore()
