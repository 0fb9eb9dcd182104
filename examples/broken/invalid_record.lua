-- A function cannot be stored.
---@type mapledger.Adapter
return {
  id = "invalid_record",
  scope = "persistent",
  capture = function(ctx)
    for key in pairs(Lamps) do
      ctx.emit({ localId = key, type = "lamp", properties = { onUse = print } })
    end
  end,
}
