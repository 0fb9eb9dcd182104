-- A Luanti mod's storage, as `core.get_mod_storage` gives it, over wherever its entries are.

---@class mapledger.StorageEntries
---@field get fun(key: string): string?
---@field all fun(): table<string, string>
---@field set fun(key: string, value: string?)

---@param entries mapledger.StorageEntries
---@return table
return function(entries)
  local ref = {}

  function ref.get(_, key) return entries.get(key) end
  function ref.contains(_, key) return entries.get(key) ~= nil end
  function ref.get_string(_, key) return entries.get(key) or "" end
  function ref.get_int(_, key) return tonumber(ref:get_string(key):match("^%s*[+-]?%d+")) or 0 end
  function ref.get_float(_, key) return tonumber(ref:get_string(key)) or 0 end

  function ref.set_string(_, key, value) entries.set(key, value ~= nil and value ~= "" and tostring(value) or nil) end
  function ref.set_int(_, key, value) entries.set(key, ("%d"):format(value)) end
  function ref.set_float(_, key, value) entries.set(key, ("%.17g"):format(value)) end

  function ref.get_keys()
    local keys = {}
    for key in pairs(entries.all()) do keys[#keys + 1] = key end
    table.sort(keys)
    return keys
  end

  function ref.to_table()
    local fields = {}
    for key, value in pairs(entries.all()) do fields[key] = value end
    return { fields = fields }
  end

  function ref.from_table(_, t)
    local fields = t and t.fields or {}
    for _, key in ipairs(ref:get_keys()) do
      if fields[key] == nil then entries.set(key, nil) end
    end
    for key, value in pairs(fields) do ref:set_string(key, value) end
    return true
  end

  return ref
end
