---@meta
-- The GLua helpers that every adapter has, in the host and in both games.

---@class Vector
---@field x number
---@field y number
---@field z number
---@field Length fun(self: Vector): number
---@field LengthSqr fun(self: Vector): number
---@field Distance fun(self: Vector, other: Vector): number
---@field DistToSqr fun(self: Vector, other: Vector): number
---@field Dot fun(self: Vector, other: Vector): number
---@field Cross fun(self: Vector, other: Vector): Vector
---@field GetNormalized fun(self: Vector): Vector
---@field IsZero fun(self: Vector): boolean
---@field Unpack fun(self: Vector): number, number, number
---@operator add(Vector): Vector
---@operator sub(Vector): Vector
---@operator mul(number|Vector): Vector
---@operator div(number|Vector): Vector
---@operator unm: Vector

---@class Angle
---@field p number
---@field y number
---@field r number
---@field Normalize fun(self: Angle)
---@field IsZero fun(self: Angle): boolean
---@field Unpack fun(self: Angle): number, number, number
---@operator add(Angle): Angle
---@operator sub(Angle): Angle
---@operator mul(number): Angle
---@operator unm: Angle

---@class Color
---@field r number
---@field g number
---@field b number
---@field a number

---@type fun(x: number|Vector?, y: number?, z: number?): Vector
Vector = nil
---@type fun(p: number|Angle?, y: number?, r: number?): Angle
Angle = nil
---@type fun(r: number, g: number, b: number, a: number?): Color
Color = nil

---@alias mapledger.Test fun(value: any): boolean
---@type mapledger.Test, mapledger.Test, mapledger.Test, mapledger.Test, mapledger.Test
isvector, isangle, IsColor, IsValid, tobool = nil, nil, nil, nil, nil
---@type mapledger.Test, mapledger.Test, mapledger.Test, mapledger.Test, mapledger.Test
isstring, isnumber, isbool, istable, isfunction = nil, nil, nil, nil, nil

---@alias mapledger.Clock fun(): number
---@type mapledger.Clock, mapledger.Clock, mapledger.Clock, mapledger.Clock
CurTime, SysTime, RealTime, FrameNumber = nil, nil, nil, nil

---@type fun(t: table, descending: boolean?): fun(): any, any
SortedPairs = nil

---@type fun(t: table, indent: integer?)
PrintTable = nil

---@class mapledger.Timers
---@field Simple fun(delay: number, callback: function)
---@field Create fun(name: string, delay: number, repetitions: integer, callback: function)
---@field Remove fun(name: string)
---@field Exists fun(name: string): boolean
timer = {}

---@type fun(n: number, decimals: integer?): number
math.Round = nil
---@type fun(n: number, low: number, high: number): number
math.Clamp = nil
---@type fun(degrees: number): number
math.NormalizeAngle = nil
---@type fun(a: number, b: number): number
math.AngleDifference = nil

---@type fun(text: string, character: string?): string
string.Trim = nil
---@type fun(separator: string, text: string, isPattern: boolean?): string[]
string.Explode = nil
---@type fun(text: string, start: string): boolean
string.StartsWith = nil
---@type fun(text: string, ending: string): boolean
string.EndsWith = nil

---@type fun(t: table): table
table.Copy = nil
---@type fun(t: table): integer
table.Count = nil
---@type fun(t: table): any[]
table.GetKeys = nil
---@type fun(t: table, value: any): boolean
table.HasValue = nil
---@type fun(t: table): boolean
table.IsEmpty = nil
---@type fun(t: table, saveKeys: boolean?): any[]
table.ClearKeys = nil
---@type fun(into: table, from: table, forceOverride: boolean?): table
table.Merge = nil
