-- The time of the capture is not part of the lamp.
---@type mapledger.Adapter
return {
  id = "volatile_value",
  scope = "persistent",
  capture = function(ctx)
    for key in pairs(Lamps) do
      ctx.emit({ localId = key, type = "lamp", properties = { lastSeen = os.time() } })
    end
  end,
}
