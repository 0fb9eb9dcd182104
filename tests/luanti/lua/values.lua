-- One object with every kind of value. Its `create` fails unless each comes back to the bit.
-- luacheck: read globals Vector Angle isvector isangle

local world = rawget(_G, "griefer") or {}

local function samples()
  local bytes, deep, long, powers, lengths = {}, {}, {}, {}, {}
  for byte = 0, 255 do bytes[byte + 1] = string.char(byte) end
  for _ = 1, 60 do deep = { deep } end
  for index = 1, 9000 do long[index] = index - 300 end
  for exponent = -1074, 1023 do powers[#powers + 1] = math.ldexp(exponent % 2 == 0 and 1 or -4 / 3, exponent) end
  -- On both sides of where a length takes another byte.
  for _, length in ipairs({ 0, 191, 192, 193, 8127, 8128, 8129, 70000 }) do lengths[length] = ("x"):rep(length) end
  return {
    nan = 0 / 0, inf = math.huge, minus_inf = -math.huge, zero = 0, minus_zero = -1 / math.huge,
    tiny = 5e-324, subnormal = 2.225073858507201e-308, normal = 2.2250738585072014e-308, huge = 1.7976931348623157e308,
    edges = { 0.1, -1, 255, 256, 2 ^ 31 - 1, 2 ^ 31, -2 ^ 31, -2 ^ 31 - 1, 2 ^ 32, 2 ^ 53 + 2 },
    yes = true, no = false, odd = "\0\255", bytes = table.concat(bytes), ["key\0\255"] = "é\r\n", empty = {},
    sparse = { [1] = "a", [3] = "c", [1000000] = "z" },
    mixed = { "one", ["1"] = "text", [0] = 0, [-1.5] = false, [math.huge] = 1, ["$vector"] = { 1, 2, 3 } },
    vector = Vector(0.1, -1 / math.huge, 1e300), angle = Angle(-720.5, 1 / 3, 5e-324), plain = { x = 1, y = 2, z = 3 },
    deep = deep, long = long, powers = powers, lengths = lengths,
  }
end

local function assert_same(a, b, path)
  assert(type(a) == type(b) and isvector(a) == isvector(b) and isangle(a) == isangle(b), path)
  if type(a) == "table" then
    for key in pairs(a) do assert_same(a[key], b[key], path .. "." .. key) end
    for key in pairs(b) do assert(a[key] ~= nil, path .. "." .. key) end
  else
    assert(a == b and (a ~= 0 or 1 / a == 1 / b) or a ~= a and b ~= b, path)
  end
end

return {
  id = "values",
  scope = "session",
  capture = function(ctx)
    if not rawget(world, "is_gone") then ctx.emit({ localId = "all", type = "sample", properties = samples() }) end
  end,
  create = function(_, record)
    assert_same(samples(), record.properties, "properties")
    world.is_gone = false
  end,
}
