-- Stands in for the `areas` mod: its table, its spatial index and its file. Like the mod, it trusts that the first two
-- agree. It is harsher in checking that on every server step, and ends the server if they do not.
-- luacheck: globals areas, read globals core AreaStore

areas = {
  areas = {},
  config = { filename = core.settings:get("areas.filename") or core.get_worldpath() .. "/areas.dat" },
}

function areas:checkAreaStoreId(entry)
  if not entry then self.store, self.store_ids = nil, nil end
  return entry ~= nil
end

local function index(id, area)
  areas.store_ids[id] = assert(areas.store:insert_area(area.pos1, area.pos2, tostring(id)))
end

function areas:populateStore()
  self.store, self.store_ids = AreaStore(), {}
  for id, area in pairs(self.areas) do index(id, area) end
end

function areas:save()
  assert(core.safe_file_write(self.config.filename, assert(core.write_json(self.areas))))
end

-- Unlike the mod's, it takes the id.
function areas:add(id, owner, parent)
  local pos1, pos2 = { x = 9, y = 0, z = id }, { x = -9, y = 5, z = 20 }
  self.areas[id] = { name = "Plot " .. id, owner = owner, parent = parent, pos1 = pos1, pos2 = pos2 }
  if self.store then index(id, self.areas[id]) end
end

-- Unlike the mod's, it leaves the children as they are.
function areas:remove(id)
  self.areas[id] = nil
  if not self.store then return end
  self.store:remove_area(self.store_ids[id])
  self.store_ids[id] = nil
end

core.register_globalstep(function()
  if not areas.store then return end
  local low, high = { x = -31000, y = -31000, z = -31000 }, { x = 31000, y = 31000, z = 31000 }
  local everywhere = areas.store:get_areas_in_area(low, high, true, true, true)
  for id, area in pairs(areas.areas) do
    local entry = assert(everywhere[areas.store_ids[id]], "an area is not in the index")
    assert(entry.data == tostring(id) and entry.min.x == math.min(area.pos1.x, area.pos2.x), "an entry is out of date")
    everywhere[areas.store_ids[id]] = nil
  end
  assert(not next(everywhere), "the index has an area that is gone")
end)

-- With no file there is no index either. Only a first byte of `[` means JSON, and what does not load is no areas.
local file = io.open(areas.config.filename, "rb")
if file then
  local text = file:read("*a")
  file:close()
  areas.areas = (text:find("^%[") and core.parse_json or core.deserialize)(text) or {}
  areas:populateStore()
end
