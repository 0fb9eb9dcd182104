-- JSON that an addon has passed through util.Compress, and perhaps util.Base64Encode too.

---@alias stores.Packing "lzma"|"base64"

local packing = {}

---The text, and how it was packed. What only looks packed is given as it is.
---@type fun(store: stores.Store, content: string): string, stores.Packing?
function packing.unpack(store, content)
  local form = content:find("^%]%z%z") and "lzma" or content:find("^XQAA") and "base64"
  if not (form and store.util) then return content end
  local packed = form == "base64" and store.util.Base64Decode(content) or content
  local plain = store.util.Decompress(packed)
  if not plain or plain == "" then return content end
  return plain, form --[[@as stores.Packing]]
end

---@type fun(store: stores.Store, plain: string, form: stores.Packing?): string
function packing.pack(store, plain, form)
  if not form then return plain end
  local packed = store.util.Compress(plain)
  return form == "base64" and store.util.Base64Encode(packed) or packed
end

return packing
