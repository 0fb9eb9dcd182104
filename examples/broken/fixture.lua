-- An addon's lamps, and their owners, which arrive from a database a little later.
Lamps = {
  porch = { pos = Vector(0, 0, 96), brightness = 80 },
  gate = { pos = Vector(512, 64, 128), brightness = 35 },
  well = { pos = Vector(-90, 300, 64), brightness = 60 },
}
Owners = {}
timer.Simple(5, function() Owners.porch = "STEAM_0:1:1" end)
