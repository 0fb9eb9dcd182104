-- The `sql` library, over a real sv.db.

local G = require("globals")
local ffi = require("ffi")
local standin = require("state")

ffi.cdef([[
  int sqlite3_open(const char *, void **);
  int sqlite3_exec(void *, const char *, void *, void *, void *);
  int sqlite3_prepare_v2(void *, const char *, int, void **, const char **);
  int sqlite3_bind_parameter_count(void *);
  int sqlite3_bind_double(void *, int, double);
  int sqlite3_bind_text(void *, int, const char *, int, intptr_t);
  int sqlite3_step(void *);
  int sqlite3_finalize(void *);
  int sqlite3_column_count(void *);
  int sqlite3_column_type(void *, int);
  int sqlite3_column_bytes(void *, int);
  double sqlite3_column_double(void *, int);
  const char *sqlite3_column_name(void *, int);
  const char *sqlite3_column_decltype(void *, int);
  const char *sqlite3_column_text(void *, int);
  const char *sqlite3_errmsg(void *);
]])
local C = ffi.load("libsqlite3.so.0")
local INTEGER, FLOAT, NULL, ROW, COPY = 1, 2, 5, 100, -1

local handle = ffi.new("void *[1]")
assert(C.sqlite3_open(standin.root .. "/sv.db", handle) == 0)
local database, last_error = handle[0], nil
-- How long the game waits for a lock is not known, so this does not wait at all.
C.sqlite3_exec(database, "PRAGMA busy_timeout = 0; PRAGMA synchronous = OFF", nil, nil, nil)

local function as_text(statement, column)
  local text = C.sqlite3_column_text(statement, column)
  return text == nil and "NULL" or ffi.string(text, C.sqlite3_column_bytes(statement, column))
end

local function as_typed(statement, column)
  local kind, declared = C.sqlite3_column_type(statement, column), C.sqlite3_column_decltype(statement, column)
  if kind == NULL then return nil end
  if kind ~= INTEGER and kind ~= FLOAT then return as_text(statement, column) end
  local number = C.sqlite3_column_double(statement, column)
  if declared ~= nil and ffi.string(declared):upper():find("^BOOL") then return number ~= 0 end
  return kind == INTEGER and math.abs(number) >= 2 ^ 53 and as_text(statement, column) or number
end

local function fail(message)
  last_error = message or ffi.string(C.sqlite3_errmsg(database))
  return false
end

---Runs the first statement. Gives its rows or false, and the rest of the text.
local function run(query, cell, ...)
  local tail = ffi.new("const char *[1]")
  if C.sqlite3_prepare_v2(database, query, #query, handle, tail) ~= 0 then return fail() end
  local statement, rest, rows = handle[0], query:sub(tail[0] - ffi.cast("const char *", query) + 1), {}
  if C.sqlite3_bind_parameter_count(statement) ~= select("#", ...) then
    C.sqlite3_finalize(statement)
    return fail("incorrect number of parameters provided")
  end
  for index = 1, select("#", ...) do
    local value = select(index, ...)
    if type(value) == "string" then
      C.sqlite3_bind_text(statement, index, value, #value, COPY)
    elseif value ~= nil then
      C.sqlite3_bind_double(statement, index, value)
    end
  end
  while C.sqlite3_step(statement) == ROW do
    local row = {}
    for column = 0, C.sqlite3_column_count(statement) - 1 do
      row[ffi.string(C.sqlite3_column_name(statement, column))] = cell(statement, column)
    end
    table.insert(rows, row)
  end
  return C.sqlite3_finalize(statement) == 0 and rows or fail(), rest
end

G.sql = {}

function G.sql.LastError() return last_error end

function G.sql.Begin() G.sql.Query("BEGIN") end
function G.sql.Commit() G.sql.Query("COMMIT") end

function G.sql.QueryTyped(query, ...) return (run(query, as_typed, ...)) end

function G.sql.Query(query)
  local rows
  repeat
    rows, query = run(query, as_text)
  until not rows or not query:find("%S")
  if rows and #rows == 0 then return nil end
  return rows
end
