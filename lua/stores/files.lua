-- The files that a pattern such as `data/points/{kind}/{map}.txt` stands for.

local context = require("shared.context")

---A part of the way down the pattern.
---@class stores.Match
---@field path string
---@field name string The same, with {map} left in it.
---@field groups string[]
---@field key? string
---@field map? string

---@type fun(text: string): string
local function literal(text)
  return (text:gsub("%p", "%%%0"))
end

---What a folder's or a file's name must match, and the placeholder that each capture is.
---@type fun(segment: string, map: string?): string, string[]
local function pattern_of(segment, map)
  local names = {}
  -- Beside a map, only an underscore can tell `gm_a` with `v2_red` from `gm_a_v2` with `red`.
  local any = segment:find("{map}", 1, true) and "([^_]+)" or "(.+)"
  local pattern = literal(segment):gsub("%%{(%a+)%%}", function(name)
    names[#names + 1] = name
    if name ~= "map" then return any end
    if not map then return "(.+)" end
    return "(" .. literal(map):gsub("%a", function(c) return "[" .. c:lower() .. c:upper() .. "]" end) .. ")"
  end)
  return "^" .. pattern .. "$", names
end

---@type fun(folder: string, name: string): string
local function join(folder, name)
  return folder == "" and name or folder .. "/" .. name
end

---@type fun(match: stores.Match, segment: string, entry: string, names: string[], values: string[]): stores.Match
local function descend(match, segment, entry, names, values)
  local inner = { path = join(match.path, entry), groups = { unpack(match.groups) }, key = match.key, map = match.map }
  local index = 0
  inner.name = join(match.name, (segment:gsub("{%a+}", function()
    index = index + 1
    local name, value = names[index], values[index]
    if name == "kind" then table.insert(inner.groups, value) else inner[name == "id" and "key" or "map"] = value end
    return name ~= "map" and value or nil
  end)))
  return inner
end

---Each way to the end of `segments`. A segment that can only be one name is not looked up.
---@type fun(ctx: mapledger.Context, segments: string[], map: string?): stores.Match[]
local function walk(ctx, segments, map)
  local matches = { { path = "", name = "", groups = {} } }
  for depth, segment in ipairs(segments) do
    local deeper, pattern, names = {}, pattern_of(segment, map)
    local only = map and segment:gsub("{map}", (map:lower():gsub("%%", "%%%%"))) or segment
    for _, match in ipairs(matches) do
      local is_listed, entries = true, { only }
      if only:find("{%a+}") then is_listed, entries = pcall(ctx.files.list, match.path) end
      -- What a wildcard has matched may be a file.
      if not is_listed and depth == 1 then error(entries, 0) end
      for _, entry in ipairs(is_listed and entries or {}) do
        local values = { entry:match(pattern) }
        if values[1] then deeper[#deeper + 1] = descend(match, segment, entry, names, values) end
      end
    end
    matches = deeper
  end
  return matches
end

---@type fun(ctx: mapledger.Context, path: string): boolean
local function exists(ctx, path)
  local folder, name = path:match("^(.-)/?([^/]*)$")
  for _, found in ipairs(ctx.files.list(folder)) do
    if found == name then return true end
  end
  return false
end

---@type fun(store: stores.Store): stores.Source
return function(store)
  -- A file that holds many objects is no object, so its {id} only names a group.
  local template = context.confine(#store.objects > 0 and store.path:gsub("{id}", "{kind}") or store.path)
  local segments = {}
  for segment in template:gmatch("[^/]+") do segments[#segments + 1] = segment end
  local source = { is_shared = not template:find("{map}", 1, true) }

  ---@type fun(name: string, map: string): string
  local function path_on(name, map)
    return (name:gsub("{map}", (map:lower():gsub("%%", "%%%%"))))
  end

  function source.read(ctx, map)
    local found = {}
    for _, match in ipairs(walk(ctx, segments, map)) do
      local content = ctx.files.read(match.path)
      found[#found + 1] = content
        and { name = match.name, shown = match.path, groups = match.groups, key = match.key, content = content } or nil
    end
    -- With a file for each object, an empty folder is an empty store.
    local folder = path_on(template, map):match("^([^{]*)/[^/]*{id}[^/]*$")
    if #found > 0 or folder and exists(ctx, folder) then return found end
    return found, path_on(template, map)
  end

  function source.locate(ctx, groups, key)
    local own = {}
    local name = template:gsub("{(%a+)}", function(placeholder)
      if placeholder == "map" then return nil end
      local value = placeholder == "id" and key or groups[#own + 1]
      if not value or value:find("[/\\]") or value == ".." then
        error("its id is no name of a file of this store", 0)
      end
      if placeholder == "kind" then own[#own + 1] = value end
      return value
    end)
    return { name = name, shown = path_on(name, ctx.map), groups = own, key = name ~= template and key or nil }
  end

  function source.groups_in(name)
    local match, depth = { path = "", name = "", groups = {} }, 0
    for entry in name:gmatch("[^/]+") do
      depth = depth + 1
      local pattern, names = pattern_of(segments[depth] or "", "{map}")
      local values = { entry:match(pattern) }
      if not values[1] then return nil end
      match = descend(match, segments[depth], entry, names, values)
    end
    return depth == #segments and match.groups or nil, match.key
  end

  function source.write(ctx, saved, content) ctx.files.write(saved.shown, content) end
  function source.remove(ctx, saved) ctx.files.remove(saved.shown) end

  function source.maps(ctx)
    local maps, is_seen, last = {}, {}, #segments
    while not segments[last]:find("{map}", 1, true) do last = last - 1 end
    for _, match in ipairs(walk(ctx, { unpack(segments, 1, last) })) do
      -- A folder is wanted unless the map is in the file's own name.
      local fits = not is_seen[match.map] and (last == #segments or pcall(ctx.files.list, match.path))
      if fits then maps[#maps + 1], is_seen[match.map] = match.map, true end
    end
    return maps
  end

  return source
end
