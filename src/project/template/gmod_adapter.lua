-- Captures the lamps that an addon keeps in the global table NewAdapterObjects.
-- Make it yours, then run `mapledger check --roundtrip`.
--
-- An addon's file or table works as well, on saved data too: use file.Read, util.JSONToTable and sql.Query.

---Edits the lamp in place, so that the keys which this adapter does not know stay. A removed lamp's are in `extra`.
---@param record mapledger.Record
local function put(_, record)
  local lamp = NewAdapterObjects[record.localId] or record.extra or {}
  lamp.pos, lamp.ang = record.transform.pos, record.transform.ang
  lamp.brightness, lamp.lit = record.properties.brightness, record.properties.lit
  NewAdapterObjects[record.localId] = lamp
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
      local rest = table.Copy(lamp)
      rest.pos, rest.ang, rest.brightness, rest.lit = nil, nil, nil, nil
      ctx.emit({
        localId = key,
        type = "lamp",
        label = "Lamp " .. key,
        transform = { pos = lamp.pos, ang = lamp.ang },
        properties = { brightness = lamp.brightness, lit = lamp.lit },
        extra = rest,
      })
    end
  end,

  create = put,
  update = put,
  remove = function(_, record) NewAdapterObjects[record.localId] = nil end,
}
