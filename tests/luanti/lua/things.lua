-- Each file in things/ is an object, written at once. The griefer may set a trap that a callback springs once.

local traps = (rawget(_G, "griefer") or {}).traps or {}

local function spring(name, ctx)
  local trap = traps[name]
  traps[name] = nil
  if trap then trap(ctx) end
end

local function read(ctx, id)
  local text = ctx.files.read("things/" .. id)
  return text and { localId = id, type = "thing", properties = { text = text } }
end

local function put(ctx, record)
  spring("put " .. record.localId, ctx)
  -- PUT
  ctx.files.write("things/" .. record.localId, record.properties.text)
end

return {
  id = "things",
  scope = "persistent",
  capture = function(ctx)
    -- CAPTURE
    for _, id in ipairs(ctx.files.list("things")) do ctx.emit(read(ctx, id)) end
    spring("captured", ctx)
  end,
  read = read,
  create = put,
  update = put,
  remove = function(ctx, record) ctx.files.remove("things/" .. record.localId) end,
  finish = function(ctx) ctx.files.write("finished", "") end,
}
