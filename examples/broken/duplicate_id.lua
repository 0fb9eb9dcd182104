-- Two of the keys have the same length.
---@type mapledger.Adapter
return {
  id = "duplicate_id",
  scope = "persistent",
  capture = function(ctx)
    for key in pairs(Lamps) do
      ctx.emit({ localId = #key, type = "lamp" })
    end
  end,
}
