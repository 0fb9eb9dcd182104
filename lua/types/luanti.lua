---@meta
-- The globals of a Luanti server that the agent and the bundled adapters use.

---The engine's API, which its `lua_api.md` describes.
---@type table<string, any>
core = {}

---@param item string|{ name: string, count: integer, wear: integer }
---@return any
function ItemStack(item) end

---The table of the `areas` mod.
---@class luanti.Areas
---@field areas table<integer, table>
---@field populateStore fun(self: luanti.Areas) Rebuilds the spatial index.
---@field save fun(self: luanti.Areas)
areas = {}
