-- Captures the lamps that an addon keeps in the global table NewAdapterObjects.
-- Make it yours, then run `mapledger check --roundtrip`.

---@param record mapledger.Record
local function put(_, record)
  NewAdapterObjects[record.localId] = {
    pos = record.transform.pos,
    ang = record.transform.ang,
    brightness = record.properties.brightness,
    lit = record.properties.lit,
  }
end

---@type mapledger.Adapter
return {
  id = "new_adapter",
  -- Say "session" if a restart gives the same objects other keys.
  scope = "persistent",
  types = { lamp = { brightness = { type = "integer", min = 0, max = 100 }, lit = "boolean" } },

  ready = function()
    return NewAdapterObjects ~= nil, "the addon has not loaded"
  end,

  capture = function(ctx)
    for key, lamp in pairs(NewAdapterObjects) do
      ctx.emit({
        localId = key,
        type = "lamp",
        label = "Lamp " .. key,
        transform = { pos = lamp.pos, ang = lamp.ang },
        properties = { brightness = lamp.brightness, lit = lamp.lit },
      })
    end
  end,

  create = put,
  update = put,
  remove = function(_, record) NewAdapterObjects[record.localId] = nil end,
}
