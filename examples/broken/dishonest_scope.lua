-- These ids last one session, so the scope should say so.
---@type mapledger.Adapter
return {
  id = "dishonest_scope",
  scope = "persistent",
  capture = function(ctx)
    for key in pairs(Lamps) do
      ctx.emit({ localId = ctx.session .. "/" .. key, type = "lamp" })
    end
  end,
}
