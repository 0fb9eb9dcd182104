-- A sound adapter for one file that holds all maps and some settings. Tests break it in one place at a time.

local FILE = "data/turrets.json"

local function load(ctx)
  ctx.state.saved = ctx.state.saved or ctx.json.decode(assert(ctx.files.read(FILE), "no file"))
  return ctx.state.saved
end

local function to_record(key, turret)
  return {
    localId = key,
    type = "turret",
    transform = { pos = turret.pos, ang = { 0, turret.yaw, 0 } },
    properties = { ammo = turret.ammo, locked = turret.locked, note = turret.note },
    extra = { owner = turret.owner },
  }
end

local function put(ctx, record)
  local turret = load(ctx).turrets[record.localId] or { map = ctx.map, owner = record.extra.owner }
  turret.pos, turret.yaw = { record.transform.pos:Unpack() }, record.transform.ang.y
  turret.ammo, turret.note = record.properties.ammo, record.properties.note
  turret.locked = record.properties.locked
  load(ctx).turrets[record.localId] = turret
end

return {
  id = "t",
  scope = "persistent",
  capture = function(ctx)
    for key, turret in pairs(load(ctx).turrets) do
      if turret.map == ctx.map then ctx.emit(to_record(key, turret)) end
    end
  end,
  read = function(ctx, id) return load(ctx).turrets[id] and to_record(id, load(ctx).turrets[id]) end,
  create = put,
  update = put,
  remove = function(ctx, record) load(ctx).turrets[record.localId] = nil end,
  finish = function(ctx) ctx.files.write(FILE, ctx.json.encode(load(ctx))) end,
}
