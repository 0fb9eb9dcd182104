-- The agent's end of the spool: finding whole requests, reading leases, writing replies, and sweeping up.
--
-- On Windows any read, write or removal can fail for a moment, while the host has the file.
-- So one failure decides nothing here.

local PROTOCOL = 1
local SWEEP_SECONDS = 10
-- The host gives up sooner.
local RESEND_SECONDS = 15

---@class mapledger.Spool
---@field folder mapledger.SpoolFolder
---@field mark string This agent's answer to a roll call.
---@field taken table<string, integer> When each request was taken up, so that none runs twice.
---@field deadlines table<string, integer> Each lease as it was last read.
---@field unsent table<string, mapledger.Unsent> By file name.
---@field strays? table<string, integer> When each file was first seen. Nil before the first poll.
local Spool = {}
Spool.__index = Spool

---@class mapledger.Incoming
---@field id string
---@field kind string "hello", "call", or "foreign" for another protocol.
---@field file string
---@field start integer Where its content begins. A copy of a large one would take a server step.

---A part of a reply that could not be written yet.
---@class mapledger.Unsent
---@field id string
---@field file string
---@field since integer

---@type fun(folder: mapledger.SpoolFolder, session: string): mapledger.Spool
function Spool.new(folder, session)
  local mark = "here" .. session:gsub("%W", ""):lower()
  return setmetatable({ folder = folder, mark = mark, taken = {}, deadlines = {}, unsent = {} }, Spool)
end

---Whether the lease can be read just now, and has not run out. Only this proves that the host has not withdrawn it.
---@param id string
---@return boolean
function Spool:confirms_lease(id)
  local deadline = tonumber((self.folder.read(id .. "-lease.dat") or ""):match("^(%d+)\n$") or "")
  self.deadlines[id] = deadline or self.deadlines[id]
  return deadline ~= nil and os.time() <= deadline
end

---Whether the host may still be waiting for this request. While the lease cannot be read, its last deadline holds.
---@param id string
---@return boolean
function Spool:is_leased(id)
  return self:confirms_lease(id) or os.time() <= (self.deadlines[id] or 0)
end

---Writes a part of a reply now, or else keeps it for `resend`.
---@param id string
---@param part integer
---@param kind "more"|"last"|"declined"|"dropped"
---@param content string
function Spool:reply(id, part, kind, content)
  local name = ("%s-%d.dat"):format(id, part)
  local file = ("mapledger %d %s %d\n"):format(PROTOCOL, kind, #content) .. content
  if not self.folder.write(name, file) then self.unsent[name] = { id = id, file = file, since = os.time() } end
end

function Spool:resend()
  for name, part in pairs(self.unsent) do
    if self.folder.write(name, part.file) or os.time() - part.since > RESEND_SECONDS then self.unsent[name] = nil end
  end
end

---Whether some of a reply is still to be written.
---@param id string
---@return boolean
function Spool:is_behind(id)
  for _, part in pairs(self.unsent) do
    if part.id == id then return true end
  end
  return false
end

---Whether the host has removed the first part of a reply, as it does on reading it, and still holds the lease.
---@param id string
---@return boolean
function Spool:is_acknowledged(id)
  local listed = {}
  for _, name in ipairs(self.folder.list()) do listed[name] = true end
  -- A listing that has failed lacks the lease too.
  local is_removed = listed[id .. "-lease.dat"] and not listed[id .. "-1.dat"] and not self:is_behind(id)
  -- A host that gives up also removes the reply, but its lease first.
  return is_removed and self:confirms_lease(id) or false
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
    -- A roll call from before this agent started has the answer of the one that it replaces.
    if part == "rollcall" and self.strays and not self.strays[name] then
      self.folder.write(("%s-%s.dat"):format(id, self.mark), "")
    end
    strays[name] = id and (self.strays and self.strays[name] or now)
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
  for id, deadline in pairs(self.deadlines) do
    if deadline < now then self.deadlines[id] = nil end
  end
  return requests
end

return Spool
