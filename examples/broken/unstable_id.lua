-- The ids follow the order of `pairs`, which is nobody's to rely on.
---@type mapledger.Adapter
return {
  id = "unstable_id",
  scope = "persistent",
  capture = function(ctx)
    local count = 0
    for _, lamp in pairs(Lamps) do
      count = count + 1
      ctx.emit({ localId = count, type = "lamp", transform = { pos = lamp.pos } })
    end
  end,
}
