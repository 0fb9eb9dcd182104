---@meta
-- The seam between the shared runner and what it runs on: the host, or the agent in a game.

---@class mapledger.Platform
---@field live boolean
---@field files mapledger.Files Gets tidy relative paths, and only the writes that are allowed.
---@field sql fun(writable: boolean, query: string, ...: any): table[]
---@field send fun(value: any) Appends one value to the reply. Raises as `wire.encode` does.
---@field wait fun() Returns in the next server step.
---@field pause fun() Waits if this server step's time is used up.
---@field enter fun(adapter: string) The code that runs next counts against this adapter's limits.
---@field locate fun(): string? "file:line" of the innermost adapter code on the stack.
---@field guard? fun(step: mapledger.Step, found: mapledger.NewRecord?) Raises unless `found` is what the step expects.

---An adapter file, compiled and given its globals but not yet run.
---@class mapledger.Source
---@field name string
---@field chunk? function
---@field problem? string Why it did not compile.

---@class mapledger.Request
---@field op "describe"|"capture"|"apply"|"upgrade"|"place"
---@field map string
---@field session string
---@field options table<string, table> By adapter id.
---@field adapters? string[] capture: which ones.
---@field steps? mapledger.Step[] apply.
---@field present? table<string, table<string, string>> apply: by adapter, recorded localId to the world's.
---@field recover? table<string, boolean> apply: the adapters that were taken as empty.
---@field adapter? string upgrade, place.
---@field records? mapledger.Record[] upgrade, place.
---@field from? integer upgrade.
---@field placement? mapledger.Placement place.

---@class mapledger.Step
---@field op "remove"|"create"|"update"|"set"
---@field adapter string
---@field id string The recorded localId, or the resource's name.
---@field record? mapledger.Record create, update: the state to reach. Its parent is a recorded id.
---@field current? mapledger.Record remove, update: the state expected in the world.
---@field value? any set.
---@field needs integer[] Steps that must have worked first.

---@class mapledger.Failure
---@field kind string
---@field message string
---@field adapter? string
---@field callback? string
---@field id? string
