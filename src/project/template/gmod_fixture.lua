-- Stands in for the addon behind adapters/new_adapter.lua, outside the game.
NewAdapterObjects = {
  porch = { pos = Vector(0, 0, 96), ang = Angle(0, 90, 0), brightness = 80, lit = true },
  gate = { pos = Vector(512, 64, 128), ang = Angle(0, 180, 0), brightness = 35, lit = false },
}
