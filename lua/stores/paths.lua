-- Dotted keys within an object's data. A list's members are numbered from 1, and `*` stands for each member.

---@alias stores.Path string[]

local paths = {}

---A backslash makes a dot part of a key.
---@type fun(spelt: string): stores.Path
function paths.split(spelt)
  local path = {}
  for step in spelt:gsub("\\%.", "\0"):gmatch("[^.]+") do path[#path + 1] = step:gsub("%z", ".") end
  return path
end

---@type fun(t: table, step: string): any
local function key_in(t, step)
  local index = step:find("^%d+$") and tonumber(step)
  return index and t[index] ~= nil and index or step
end

---@type fun(data: any, path: stores.Path): any
function paths.get(data, path)
  for _, step in ipairs(path) do
    if type(data) ~= "table" then return nil end
    data = data[key_in(data, step)]
  end
  return data
end

---@type fun(data: table, path: stores.Path, value: any)
function paths.set(data, path, value)
  for index = 1, #path - 1 do
    local key = key_in(data, path[index])
    if type(data[key]) ~= "table" then
      if value == nil then return end
      data[key] = {}
    end
    data = data[key]
  end
  data[key_in(data, path[#path])] = value
end

---@type fun(data: any, path: stores.Path, so_far: stores.Path, found: stores.Path[])
local function expand(data, path, so_far, found)
  local step = path[#so_far + 1]
  if not step then return table.insert(found, { unpack(so_far) }) end
  if type(data) ~= "table" then return end
  for key, member in pairs(data) do
    if step == "*" or step == tostring(key) then
      so_far[#so_far + 1] = tostring(key)
      expand(member, path, so_far, found)
      so_far[#so_far] = nil
    end
  end
end

---The paths to all that any of `patterns` leads to in the data.
---@type fun(data: table, patterns: stores.Path[]): stores.Path[]
function paths.matches(data, patterns)
  local found = {}
  for _, pattern in ipairs(patterns) do expand(data, pattern, {}, found) end
  return found
end

return paths
