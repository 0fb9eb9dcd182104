-- A sound adapter for a table that holds all maps, in the game's own terms. Tests break it in one place at a time.

local function query(text, ...)
  local rows = sql.Query(text:format(...))
  if rows == false then error(sql.LastError()) end
  return rows or {}
end

return {
  id = "t",
  scope = "persistent",
  links = { "target" },
  capture = function(ctx)
    for _, row in ipairs(query("SELECT * FROM signs WHERE map = %s", sql.SQLStr(ctx.map))) do
      local properties = { name = row.name, font = row.font, target = tonumber(row.target) }
      ctx.emit({ localId = row.id, type = "sign", transform = { pos = row.pos }, properties = properties })
    end
  end,
  create = function(ctx, record)
    local name, font = sql.SQLStr(record.properties.name), sql.SQLStr(record.properties.font)
    local pos = ("[%g %g %g]"):format(record.transform.pos:Unpack())
    query("INSERT INTO signs (map, name, font, pos) VALUES ('%s', %s, %s, '%s')", ctx.map, name, font, pos)
    return tonumber(sql.QueryValue("SELECT last_insert_rowid()"))
  end,
  update = function(ctx, record)
    local new, where = record.properties, " WHERE id = " .. record.localId
    query("UPDATE signs SET name = %s" .. where, sql.SQLStr(new.name))
    query("UPDATE signs SET font = %s" .. where, sql.SQLStr(new.font))
    query("UPDATE signs SET target = %s" .. where, new.target and ctx.resolve(new.target) or "NULL")
    query("UPDATE signs SET pos = '[%g %g %g]'" .. where, record.transform.pos:Unpack())
  end,
  remove = function(_, record) query("DELETE FROM signs WHERE id = %d", record.localId) end,
}
