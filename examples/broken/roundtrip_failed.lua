-- `update` forgets the brightness.
---@type mapledger.Adapter
return {
  id = "roundtrip_failed",
  scope = "persistent",
  capture = function(ctx)
    for key, lamp in pairs(Lamps) do
      local properties = { brightness = lamp.brightness }
      ctx.emit({ localId = key, type = "lamp", transform = { pos = lamp.pos }, properties = properties })
    end
  end,
  update = function(_, record) Lamps[record.localId].pos = record.transform.pos end,
}
