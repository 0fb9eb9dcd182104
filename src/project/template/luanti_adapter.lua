-- Captures the lamps that a mod keeps in the global table NewAdapterObjects.
-- Make it yours, then run `mapledger check --roundtrip`.
--
-- A mod's storage or file works as well, on saved data too: use core.get_mod_storage("mymod") and core.deserialize.

---Edits the lamp in place, so that the keys which this adapter does not know stay. A removed lamp's are in `extra`.
---@param record mapledger.Record
local function put(_, record)
  local lamp = NewAdapterObjects[record.localId] or record.extra or {}
  local pos = record.transform.pos
  lamp.pos = vector.new(pos.x, pos.y, pos.z)
  lamp.light, lamp.lit = record.properties.light, record.properties.lit
  NewAdapterObjects[record.localId] = lamp
end

---@type mapledger.Adapter
return {
  id = "new_adapter",
  -- Say "session" if a restart gives the same objects other keys.
  scope = "persistent",
  types = { lamp = { light = { type = "integer", min = 0, max = 14 }, lit = "boolean" } },

  ready = function()
    return rawget(_G, "NewAdapterObjects") ~= nil, "the mod has not loaded"
  end,

  capture = function(ctx)
    for key, lamp in pairs(NewAdapterObjects) do
      local rest = table.Copy(lamp)
      rest.pos, rest.light, rest.lit = nil, nil, nil
      ctx.emit({
        localId = key,
        type = "lamp",
        label = "Lamp " .. key,
        transform = { pos = lamp.pos },
        properties = { light = lamp.light, lit = lamp.lit },
        extra = rest,
      })
    end
  end,

  create = put,
  update = put,
  remove = function(_, record) NewAdapterObjects[record.localId] = nil end,
}
