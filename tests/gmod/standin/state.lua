-- What the parts of the stand-in share, and what tests look at and set.

local standin = {
  faults = {}, -- What would have gone wrong on a real server.
  log = {},
  commands = {},
  players = 0,
  ticks = 0,
  other_edicts = 0,
  -- Time passes only by fixed charges, so that no test depends on the machine's speed.
  clock = os.clock() * 1000,
  longest_timer = 0,
}

function standin.fault(message)
  table.insert(standin.faults, message)
end

function standin.protect(callback, ...)
  local worked, result = xpcall(callback, debug.traceback, ...)
  if worked then return result end
  standin.fault(tostring(result))
end

return standin
