---@meta
-- The globals of a Luanti server that the agent and the bundled adapters use.

---The engine's API, which its `lua_api.md` describes.
---@type table<string, any>
core = {}

---@param item string|{ name: string, count: integer, wear: integer }
---@return any
function ItemStack(item) end

---The engine's vector library.
---@type table<string, function>
vector = {}

---The table of the `areas` mod.
---@class luanti.Areas
---@field areas table<integer, table>
---@field config? { filename: string }
---@field store? any The spatial index, an `AreaStore`.
---@field store_ids table<integer, integer> Each area's entry in the index.
---@field checkAreaStoreId fun(self: luanti.Areas, entry: integer?): boolean
---@field populateStore fun(self: luanti.Areas) Rebuilds the spatial index.
---@field save fun(self: luanti.Areas)
areas = {}

---@param min? table
---@param max? table
---@return any
function VoxelManip(min, max) end

---What a mod gives to `mapledger.register_on_node_restored`.
---@alias luanti.RestoreHook fun(pos: table, node: table, old_node: table)
