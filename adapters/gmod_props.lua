-- The physics props that players have spawned in a running Garry's Mod server.
--
-- The localId is the entity's creation id, which lasts one session. Map entities and PermaProps' are left alone.

local CLASSES = { prop_physics = true, prop_physics_multiplayer = true }
-- Creating entities starts to fail at 8064, and the game needs room for its own.
local MAX_EDICTS = 8000
local LAST_MATERIAL_SLOT = 31

---@type fun(entity: any): boolean
local function is_prop(entity)
  return IsValid(entity) and CLASSES[entity:GetClass()] == true and not entity:IsMarkedForDeletion()
    and not entity:CreatedByMap() and not entity.PermaProps
end

---@type fun(id: string): any
local function find(id)
  local wanted = tonumber(id)
  for _, entity in ipairs(ents.GetAll()) do
    if IsValid(entity) and entity:GetCreationID() == wanted and is_prop(entity) then return entity end
  end
  return nil
end

---@type fun(entity: any): mapledger.NewRecord
local function to_record(entity)
  local submaterials, bodygroups = {}, {}
  for slot = 0, LAST_MATERIAL_SLOT do
    local material = entity:GetSubMaterial(slot)
    submaterials[slot] = material ~= "" and material or nil
  end
  for _, group in ipairs(entity:GetBodyGroups() or {}) do
    local value = entity:GetBodygroup(group.id)
    bodygroups[group.id] = value ~= 0 and value or nil
  end
  local color, physics, parent = entity:GetColor(), entity:GetPhysicsObject(), entity:GetParent()
  local min, max = entity:WorldSpaceAABB()
  return {
    localId = entity:GetCreationID(),
    type = entity:GetClass(),
    label = (entity:GetModel() or ""):match("([^/]*)%.mdl$"),
    transform = { pos = entity:GetPos(), ang = entity:GetAngles() },
    bounds = { min = min, max = max },
    parent = is_prop(parent) and parent:GetCreationID() or nil,
    properties = {
      model = entity:GetModel(),
      color = { r = color.r, g = color.g, b = color.b, a = color.a },
      renderMode = entity:GetRenderMode(),
      material = entity:GetMaterial(),
      submaterials = submaterials,
      skin = entity:GetSkin(),
      bodygroups = bodygroups,
      frozen = IsValid(physics) and not physics:IsMoveable(),
    },
  }
end

---@type fun(parent: any): any[]
local function children_of(parent)
  local children = {}
  for _, entity in ipairs(ents.GetAll()) do
    if IsValid(entity) and entity:GetParent() == parent then children[#children + 1] = entity end
  end
  return children
end

---Whether a child has a place of its own. The rest, such as a lamp's beam, move and vanish with their parent.
---@type fun(child: any): boolean
local function stands_alone(child)
  return is_prop(child) or child:CreatedByMap() or child.PermaProps ~= nil
end

---Runs `work` with the children that stand alone let go, so that they stay where they are.
---@type fun(entity: any, work: function)
local function without_children(entity, work)
  local children = children_of(entity)
  for _, child in ipairs(children) do
    if stands_alone(child) then child:SetParent(nil) end
  end
  local worked, problem = pcall(work)
  for _, child in ipairs(children) do
    if stands_alone(child) then child:SetParent(entity) end
  end
  if not worked then error(problem, 0) end
end

---@type fun(entity: any, record: mapledger.Record, parent: any)
local function dress(entity, record, parent)
  local properties, color = record.properties, record.properties.color
  -- Whether a child's position is local or not is undocumented, so it is moved while it has no parent.
  entity:SetParent(nil)
  entity:SetPos(record.transform.pos)
  entity:SetAngles(record.transform.ang)
  entity:SetColor(Color(color.r, color.g, color.b, color.a))
  entity:SetRenderMode(properties.renderMode)
  entity:SetMaterial(properties.material)
  entity:SetSkin(properties.skin)
  for slot = 0, LAST_MATERIAL_SLOT do entity:SetSubMaterial(slot, properties.submaterials[slot] or "") end
  for _, group in ipairs(entity:GetBodyGroups() or {}) do
    entity:SetBodygroup(group.id, properties.bodygroups[group.id] or 0)
  end
  local physics = entity:GetPhysicsObject()
  if IsValid(physics) then
    physics:EnableMotion(not properties.frozen)
    if not properties.frozen then physics:Wake() end
  end
  if IsValid(parent) then entity:SetParent(parent) end
end

---@type fun(record: mapledger.Record): any
local function spawn(record)
  local model, used = record.properties.model, ents.GetEdictCount()
  if used >= MAX_EDICTS then
    error(("the server has %d entities, which is too near its entity limit; remove some first"):format(used), 0)
  end
  assert(CLASSES[record.type], "this adapter makes only physics props")
  if not (util.IsValidModel(model) and util.IsValidProp(model)) then error("this server has no prop " .. model, 0) end
  local entity = ents.Create(record.type)
  assert(IsValid(entity), "the game would not create the entity")
  entity:SetModel(model)
  entity:SetPos(record.transform.pos)
  entity:SetAngles(record.transform.ang)
  entity:Spawn()
  return entity
end

---@type fun(record: mapledger.Record): any
local function parent_of(record)
  return record.parent and (find(record.parent) or error("its parent is gone", 0))
end

---@type mapledger.Adapter
return {
  id = "gmod_props",
  description = "The props that players have spawned",
  scope = "session",
  version = 1,
  live_only = true,
  -- At a pitch of 90 the physics engine gives back another triple for the same orientation.
  angles = "orientation",

  capture = function(ctx)
    for _, entity in ipairs(ents.GetAll()) do
      -- It may have gone while `emit` paused.
      if is_prop(entity) then ctx.emit(to_record(entity)) end
    end
  end,

  read = function(_, id)
    local entity = find(id)
    return entity and to_record(entity)
  end,

  create = function(_, record)
    local parent = parent_of(record)
    local entity = spawn(record)
    dress(entity, record, parent)
    return entity:GetCreationID()
  end,

  update = function(_, record, current)
    local old = find(record.localId)
    -- A parent that is no prop of ours is not recorded, and stays.
    local parent = parent_of(record) or not current.parent and old:GetParent()
    -- A new model needs new physics, and so a new entity.
    local entity = record.properties.model == current.properties.model and old or spawn(record)
    without_children(old, function() dress(entity, record, parent) end)
    if entity ~= old then
      for _, child in ipairs(children_of(old)) do child:SetParent(entity) end
      old:Remove()
    end
    return entity:GetCreationID()
  end,

  remove = function(_, record)
    local entity = find(record.localId)
    for _, child in ipairs(children_of(entity)) do
      if stands_alone(child) then child:SetParent(nil) end
    end
    entity:Remove()
  end,
}
