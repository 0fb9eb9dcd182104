-- The game's JSON, as far as the tests need it. It shares no code with the product's.

local G = require("globals")

local json = {}

function json.encode(value)
  local kind = G.type(value)
  if kind == "Vector" or kind == "Angle" then return json.encode({ value[1], value[2], value[3] }) end
  if kind == "number" or kind == "boolean" then return tostring(value) end
  if kind ~= "table" then
    return '"' .. tostring(value):gsub('[%c"\\]', function(c) return ("\\u%04x"):format(c:byte()) end) .. '"'
  end
  local members, is_list = {}, #value > 0 or next(value) == nil
  for key, member in (is_list and ipairs or pairs)(value) do
    table.insert(members, (is_list and "" or json.encode(tostring(key)) .. ":") .. json.encode(member))
  end
  return (is_list and "[%s]" or "{%s}"):format(table.concat(members, ","))
end

local function from_text(text)
  local x, y, z = text:match("^%[(%S+) (%S+) (%S+)%]$")
  if x then return G.Vector(tonumber(x), tonumber(y), tonumber(z)) end
  x, y, z = text:match("^{(%S+) (%S+) (%S+)}$")
  return x and G.Angle(tonumber(x), tonumber(y), tonumber(z)) or text
end

local function decode(text, at)
  local first = text:sub(at, at)
  if first == '"' then
    local content, after = text:match('^"([^"]*)"()', at)
    return from_text(content), after
  elseif first ~= "{" and first ~= "[" then
    local word, after = text:match("^([%w.+-]+)()", at)
    return tonumber(word) or ({ ["true"] = true, ["false"] = false })[word], assert(after)
  end
  local t = {}
  if text:find("^[%]}]", at + 1) then return t, at + 2 end
  repeat
    local key = #t + 1
    if first == "{" then key, at = decode(text, at + 1) end
    t[tonumber(key) or key], at = decode(text, at + 1)
  until text:sub(at, at) ~= ","
  return t, assert(text:match("^[%]}]()", at))
end

function G.util.JSONToTable(text)
  local worked, value = pcall(decode, text, 1)
  return worked and type(value) == "table" and value or nil
end

return json
