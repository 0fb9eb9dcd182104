-- Names in a file, under ids that last one session and that the addon hands out.

local function load(ctx) return ctx.json.decode(ctx.files.read("guests.json")) end

return {
  id = "guests",
  scope = "session",
  capture = function(ctx)
    for id, name in pairs(load(ctx)) do ctx.emit({ localId = id, type = "guest", properties = { name = name } }) end
  end,
  create = function(ctx, record)
    local guests, id = load(ctx), "again" .. record.localId
    guests[id] = record.properties.name
    ctx.files.write("guests.json", ctx.json.encode(guests))
    return id
  end,
}
