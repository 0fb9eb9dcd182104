-- Lets an error in JSON name its file, although `ctx.json.decode` is given only the text.

local json = require("shared.json")

---@param platform mapledger.Platform
---@param files mapledger.Files
---@return mapledger.Files files The same, with a `read` that takes notes.
---@return fun(text: string): any decode
return function(platform, files)
  local read = files.read
  -- Keeping the contents would count against the adapter's memory, so the file is found by reading it again.
  local paths_by_size = {} ---@type table<integer, table<string, true>>
  local last_path ---@type string?

  function files.read(path)
    local content = read(path)
    if content then
      paths_by_size[#content] = paths_by_size[#content] or {}
      paths_by_size[#content][path], last_path = true, path
    end
    return content
  end

  ---@type fun(text: string): string?
  local function source_of(text)
    local last = last_path and read(last_path)
    if last == text then return last_path end
    for path in pairs(paths_by_size[#text] or {}) do
      if read(path) == text then return path end
    end
    return last and text ~= "" and last:find(text, 1, true) and "a part of " .. last_path or nil
  end

  local function decode(text)
    local decoded, result = pcall(json.decode, text)
    if decoded then return result end
    platform.check_limits(result)
    local source = type(text) == "string" and type(result) == "string" and source_of(text)
    error(source and source .. ": " .. result or result, 0)
  end

  return files, decode
end
