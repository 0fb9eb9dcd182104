-- Objects in a JSON file, with options that make it behave as various addons do.

local function load(ctx)
  if not ctx.state.all then
    ctx.state.all = ctx.json.decode(ctx.recover and "{}" or assert(ctx.files.read("things.json"), "no things.json"))
  end
  return ctx.state.all
end

local function put(ctx, record)
  local thing, pos = table.Merge(ctx.json.decode("{}"), record.properties), (record.transform or {}).pos
  if record.localId == ctx.options.fail_on then error("boom") end
  thing.type = record.type ~= "thing" and record.type or nil
  thing.parent, thing.pos = record.parent, pos and { pos.x, pos.y, pos.z }
  thing.yaw = record.transform and record.transform.ang and record.transform.ang.y
  thing.link = thing.link and ctx.resolve(thing.link)
  thing[ctx.options.forget or ""] = nil
  load(ctx)[record.localId] = thing
end

return {
  id = "things",
  scope = "persistent",
  version = 1,

  capture = function(ctx)
    if ctx.options.cover then ctx.cover({ 0, 0, 0 }, { ctx.options.cover, 100, 100 }) end
    for key, thing in pairs(load(ctx)) do
      local properties = table.Copy(thing)
      properties.type, properties.parent, properties.pos, properties.yaw = nil, nil, nil, nil
      if not (ctx.options.cover and thing.pos[1] > ctx.options.cover) then
        ctx.emit({
          localId = key, type = thing.type or "thing", parent = thing.parent, properties = properties,
          transform = { pos = thing.pos, ang = thing.yaw and { 0, thing.yaw, 0 } },
          bounds = thing.size and { min = Vector(unpack(thing.pos)), max = Vector(unpack(thing.pos)) + thing.size },
        })
      end
    end
  end,

  create = function(ctx, record)
    if ctx.options.own_ids then
      local id = ctx.options.own_ids
      while load(ctx)[tostring(id)] and not ctx.options.overwrite do id = id + 1 end
      record.localId = tostring(id)
    end
    put(ctx, record)
    return record.localId
  end,
  update = put,
  remove = function(ctx, record) load(ctx)[record.localId] = nil end,
  finish = function(ctx) ctx.files.write("things.json", ctx.json.encode(load(ctx))) end,
}
