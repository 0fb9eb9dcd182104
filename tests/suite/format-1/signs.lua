-- Each sign is a row and a file, so that a commit spans both.

return {
  id = "signs",
  scope = "persistent",
  capture = function(ctx)
    for _, row in ipairs(ctx.sql("SELECT * FROM signs")) do
      local text = ctx.files.read(row.id .. ".txt")
      ctx.emit({ localId = row.id, type = "sign", properties = { owner = row.owner, text = text } })
    end
  end,
  update = function(ctx, record)
    ctx.sql("UPDATE signs SET owner = ? WHERE id = ?", record.properties.owner, record.localId)
    ctx.files.write(record.localId .. ".txt", record.properties.text)
  end,
}
