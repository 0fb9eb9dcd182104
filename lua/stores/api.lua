-- The global `mapledger`, whose two functions make an ordinary adapter out of a declaration. See docs/stores.md.
--
-- A `declaration` is checked once. `documents` is the adapter for objects inside JSON, which lies in `files` or in
-- `cells`; `rows` is the one for a row to each object. Both keep the saved text as a `document`, and have `objects`
-- turn its parts into records and back.

---@param globals table Those of the game, whose `util` unpacks compressed files.
---@return mapledger.Stores
return function(globals)
  local stores = {}

  function stores.json_file(declared)
    local store = require("stores.declaration").of_files(declared, globals)
    return require("stores.documents")(store, require("stores.files")(store))
  end

  function stores.sql_table(declared)
    local store = require("stores.declaration").of_table(declared, globals)
    if #store.objects == 0 then return require("stores.rows")(store) end
    return require("stores.documents")(store, require("stores.cells")(store))
  end

  return stores
end
