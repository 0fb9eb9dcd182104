-- The agent's end of the spool: finding whole requests, reading leases, writing replies, and sweeping up.

local PROTOCOL = 1
local SWEEP_SECONDS = 10

---@class mapledger.Spool
---@field folder mapledger.SpoolFolder
---@field taken table<string, integer> When each request was taken up, so that none runs twice.
---@field strays table<string, integer> When each file was first seen.
local Spool = {}
Spool.__index = Spool

---@class mapledger.Incoming
---@field id string
---@field kind string "hello", "call", or "foreign" for another protocol.
---@field file string
---@field start integer Where its content begins. A copy of a large one would take a server step.

---@type fun(folder: mapledger.SpoolFolder): mapledger.Spool
function Spool.new(folder)
  return setmetatable({ folder = folder, taken = {}, strays = {} }, Spool)
end

---Whether the host is still waiting for this request.
---@param id string
---@return boolean
function Spool:is_leased(id)
  local deadline = tonumber((self.folder.read(id .. "-lease.dat") or ""):match("^(%d+)\n$") or "")
  return deadline ~= nil and os.time() <= deadline
end

---@param id string
---@param part integer
---@param kind "more"|"last"|"declined"|"dropped"
---@param content string
---@return boolean written
function Spool:reply(id, part, kind, content)
  local header = ("mapledger %d %s %d\n"):format(PROTOCOL, kind, #content)
  return self.folder.write(("%s-%d.dat"):format(id, part), header .. content)
end

---The host removes each part of a reply once it has read it.
---@param id string
---@param part integer
---@return boolean
function Spool:was_received(id, part)
  return self.folder.read(("%s-%d.dat"):format(id, part)) == nil
end

---Takes a request out of the spool, unless it is only half written.
---@param id string
---@param name string
---@return mapledger.Incoming?
function Spool:take(id, name)
  local file = self.folder.read(name) or ""
  local protocol, kind, length, start = file:match("^mapledger (%d+) (%l+) (%d+)\n()")
  if not protocol or #file - start + 1 ~= tonumber(length) then return nil end
  self.taken[id] = os.time()
  self.folder.remove(name)
  return { id = id, kind = tonumber(protocol) == PROTOCOL and kind or "foreign", file = file, start = start }
end

---The new requests. Files that no host has wanted for a while are removed.
---@return mapledger.Incoming[]
function Spool:poll()
  local requests, strays, now = {}, {}, os.time()
  local names = self.folder.list()
  table.sort(names)
  for _, name in ipairs(names) do
    local id, part = name:match("^(%x+)%-(%w+)%.dat$")
    if part == "request" and not self.taken[id] then requests[#requests + 1] = self:take(id, name) end
    strays[name] = id and (self.strays[name] or now)
    if id and now - strays[name] > SWEEP_SECONDS then
      strays[name] = now
      if not self:is_leased(id) then self.folder.remove(name) end
    end
  end
  self.strays = strays
  -- A copy of an older request would find its lease over.
  for id, time in pairs(self.taken) do
    if now - time > 3600 then self.taken[id] = nil end
  end
  return requests
end

return Spool
