-- An object's id: its groups, and then its stored key, or else its place, or else a hash of its content.
--
--   red/17      red/barrel@10,-4,64      red/barrel@10,-4,64#2      red/@3fa2c1d09b7e4410

local spelling = require("stores.spelling")

local ids = {}

---@type fun(text: string): boolean
local function is_utf8(text)
  local rest = text:gsub("[\194-\223][\128-\191]", ""):gsub("[\225-\236\238\239][\128-\191][\128-\191]", "")
    :gsub("\224[\160-\191][\128-\191]", ""):gsub("\237[\128-\159][\128-\191]", "")
    :gsub("\240[\144-\191][\128-\191][\128-\191]", "")
  return not rest:find("[\128-\255]")
end

---A name or a key as a part of an id.
---@type fun(name: string|number): string
function ids.escape(name)
  name = type(name) == "number" and ("%.17g"):format(name) or name --[[@as string]]
  local special = name:find("[\128-\255]") and not is_utf8(name) and "[%%/#@\128-\255]" or "[%%/#@]"
  return name == "" and "%" or (name:gsub(special, function(byte) return ("%%%02X"):format(byte:byte()) end))
end

---@type fun(part: string): string
local function unescape(part)
  return part == "%" and "" or (part:gsub("%%(%x%x)", function(hex) return string.char(tonumber(hex, 16)) end))
end

---@type fun(groups: string[]): string
function ids.prefix(groups)
  local prefix = ""
  for _, group in ipairs(groups) do prefix = prefix .. ids.escape(group) .. "/" end
  return prefix
end

---The groups in an id, and its stored key if it has one.
---@type fun(id: string): string[], string?
function ids.split(id)
  local groups = {}
  for part in id:gmatch("([^/]*)/") do groups[#groups + 1] = unescape(part) end
  local last = id:match("[^/]*$"):gsub("#%d+$", "")
  return groups, not last:find("@", 1, true) and unescape(last) or nil
end

---@type fun(pos: number[]): string
function ids.place(pos)
  return ("@%s,%s,%s"):format(spelling.short(pos[1]), spelling.short(pos[2]), spelling.short(pos[3]))
end

---The same text for equal data.
---@type fun(data: any): string
function ids.canonical(data)
  if type(data) == "number" then return ("%.17g"):format(data) end
  if type(data) ~= "table" then return ("%q"):format(tostring(data)) end
  local members = {}
  for key, member in pairs(data) do members[#members + 1] = ("%q=%s"):format(tostring(key), ids.canonical(member)) end
  table.sort(members)
  return "{" .. table.concat(members, ",") .. "}"
end

---@type fun(data: any): string
function ids.hash(data)
  local text, low, high = ids.canonical(data), 0, 0
  for index = 1, #text do
    low, high = (low * 65599 + text:byte(index)) % 2147483647, (high * 131071 + text:byte(index)) % 2147483629
  end
  return ("@%08x%08x"):format(high, low)
end

return ids
