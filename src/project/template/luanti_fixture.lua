-- Stands in for the mod behind adapters/new_adapter.lua, outside the game.
NewAdapterObjects = {
  porch = { pos = vector.new(0, 9, 4), light = 14, lit = true },
  gate = { pos = vector.new(32, 11, -6), light = 5, lit = false },
}
