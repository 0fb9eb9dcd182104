-- What a node holds: its fields, inventories and timer.

local contents = {}

---@class luanti.Contents
---@field fields table<string, string>
---@field private_fields string[] The fields to keep from clients.
---@field volatile table<string, true> The fields that are no change.
---@field lists table<string, { size: integer, width: integer, slots: table<integer, string> }>
---@field timeout? number
---@field elapsed? number

---@type luanti.Contents
contents.NONE = { fields = {}, private_fields = {}, volatile = {}, lists = {} }

---@type fun(one: table<string, string>, other: table<string, string>, skipped: table<string, true>): boolean
local function have_same_fields(one, other, skipped)
  for _, fields in ipairs({ one, other }) do
    for key in pairs(fields) do
      if (one[key] or "") ~= (other[key] or "") and not skipped[key] then return false end
    end
  end
  return true
end

---The keys in an item string come in any order, so two strings that differ may be one stack.
---@type fun(stack: any, text: string): boolean
local function is_stack(stack, text)
  if stack:to_string() == text then return true end
  local other = ItemStack(text)
  return stack:get_name() == other:get_name()
    and stack:get_count() == other:get_count()
    and stack:get_wear() == other:get_wear()
    and have_same_fields(stack:get_meta():to_table().fields, other:get_meta():to_table().fields, {})
end

---@param pos table
---@param expected luanti.Contents
---@return boolean
function contents.match(pos, expected)
  local found = core.get_meta(pos):to_table()
  for name, list in pairs(expected.lists) do
    if #(found.inventory[name] or {}) ~= list.size then return false end
  end
  for name, stacks in pairs(found.inventory) do
    local list = expected.lists[name]
    for slot, stack in ipairs(stacks) do
      if not (list and is_stack(stack, list.slots[slot] or "")) then return false end
    end
  end
  return have_same_fields(found.fields, expected.fields, expected.volatile)
end

---@param pos table
---@param wanted luanti.Contents
function contents.write(pos, wanted)
  local meta = core.get_meta(pos)
  -- This also drops the private marks, which Lua can set but never take off.
  meta:from_table(nil)
  for key, value in pairs(wanted.fields) do meta:set_string(key, value) end
  if wanted.private_fields[1] then meta:mark_as_private(wanted.private_fields) end
  for name, list in pairs(wanted.lists) do
    local inventory, stacks = meta:get_inventory(), {}
    for slot = 1, list.size do stacks[slot] = list.slots[slot] or "" end
    inventory:set_size(name, list.size)
    inventory:set_list(name, stacks)
    -- Last, since setting the list resets it.
    inventory:set_width(name, list.width)
  end
end

return contents
