-- The glow is worked out anew on each read, and never quite the same.
---@type mapledger.Adapter
return {
  id = "float_noise",
  scope = "persistent",
  capture = function(ctx)
    for key, lamp in pairs(Lamps) do
      ctx.emit({ localId = key, type = "lamp", properties = { glow = lamp.brightness + math.random() / 1000 } })
    end
  end,
}
