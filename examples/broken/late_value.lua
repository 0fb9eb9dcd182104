-- It does not wait for the owners to load. A `ready` callback would.
---@type mapledger.Adapter
return {
  id = "late_value",
  scope = "persistent",
  capture = function(ctx)
    for key in pairs(Lamps) do
      ctx.emit({ localId = key, type = "lamp", properties = { owner = Owners[key] } })
    end
  end,
}
