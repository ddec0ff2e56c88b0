-- The rows that a run logs, and metrics.csv.
--
-- A resumed script logs again what it logged outside its loops, but not what it logged inside them. So each loop has
-- a journal, a row of JSON to a line, whose length its checkpoints record; the CSV file is derived.

local csv = require "neap.csv"
local disk = require "neap.disk"
local errors = require "neap.errors"
local host = require "neap.native.host"
local json = require "neap.json"
local options = require "neap.options"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"

local metrics = {}

local FLUSH_SECONDS, FLUSH_ROWS = 1, 256

---Columns that count rather than measure. They come first, and a curve is drawn against the first that it has.
metrics.AXES = { "step", "time", "frame", "epoch" }

---@class neap.Stretch consecutive rows
---@field name string? of their loop
---@field rows table[] those not in the journal
---@field journal string?
---@field bytes integer how much of the journal counts

---@class neap.Metrics
---@field last table? the latest row
---@field package path string
---@field package stretches neap.Stretch[]
---@field package columns string[]
---@field package known table<string, boolean>
---@field package unwritten string[]? lines to append; nil if the file must be written anew
---@field package due number
local Metrics = {}
Metrics.__index = Metrics

---@param path string
---@return neap.Metrics
function metrics.new(path)
  local self = { path = path, stretches = { { rows = {}, bytes = 0 } }, columns = {}, known = {} }
  self.due = host.clock() + FLUSH_SECONDS
  return setmetatable(self, Metrics)
end

---Rows that were read back, which no file follows.
---@param columns string[]
---@param rows table[]
---@return neap.Metrics
function metrics.from_rows(columns, rows)
  return setmetatable({ stretches = { { rows = rows, bytes = 0 } }, columns = columns }, Metrics)
end

local function add_column(self, name)
  if not self.known[name] then
    self.known[name], self.columns[#self.columns + 1], self.unwritten = true, name, nil
  end
end

local function add_columns(self, row)
  for _, name in ipairs(metrics.AXES) do
    if row[name] ~= nil then
      add_column(self, name)
    end
  end
  for _, name in ipairs(tree.keys(row)) do
    add_column(self, name)
  end
end

local function visit_stretch(stretch, visit)
  if stretch.bytes > 0 then
    local journal = disk.read(stretch.journal)
    errors.check(#journal >= stretch.bytes, "%s: the file is truncated", stretch.journal)
    for entry in journal:sub(1, stretch.bytes):gmatch "[^\n]+" do
      visit(json.decode(entry, stretch.journal), stretch.name)
    end
  end
  for _, row in ipairs(stretch.rows) do
    visit(row, stretch.name)
  end
end

---Visits every row in order, with the name of its loop.
---@param visit fun(row: table, loop: string?)
function Metrics:each(visit)
  for _, stretch in ipairs(self.stretches) do
    visit_stretch(stretch, visit)
  end
end

---Moves rows to the journal, over whatever a killed run wrote past its last checkpoint.
local function write_journal(stretch)
  local entries = {}
  for i, row in ipairs(stretch.rows) do
    entries[i] = json.encode(row) .. "\n"
  end
  local added, file = table.concat(entries), disk.open(stretch.journal, stretch.bytes > 0 and "r+b" or "wb")
  disk.check(stretch.journal, file:seek("set", stretch.bytes))
  disk.check(stretch.journal, file:write(added))
  disk.check(stretch.journal, file:close())
  stretch.rows, stretch.bytes = {}, stretch.bytes + #added
end

local function rewrite(self)
  disk.replace(self.path, function(temporary)
    local file = disk.open(temporary, "wb")
    disk.check(self.path, file:write(#self.columns > 0 and csv.line(self.columns) or ""))
    self:each(function(row)
      disk.check(self.path, file:write(csv.line(self.columns, row)))
    end)
    disk.check(self.path, file:close())
  end)
end

---Brings metrics.csv up to date.
function Metrics:flush()
  local unwritten = self.unwritten
  self.unwritten = nil
  if not unwritten then
    rewrite(self)
  elseif #unwritten > 0 then
    local file = disk.open(self.path, "ab")
    -- Unbuffered, the lines go in one write, so a kill cannot split one.
    file:setvbuf "no"
    disk.check(self.path, file:write(table.concat(unwritten)))
    disk.check(self.path, file:close())
  end
  self.unwritten, self.due = {}, host.clock() + FLUSH_SECONDS
end

local function checked_row(who, given)
  local row = {}
  for name, value in pairs(options.expect(who, "the row", given, "table")) do
    options.expect(who, "a column's name", name, "string")
    value = tensor.is_tensor(value) and value:size() == 1 and value:item() or value
    if type(value) == "number" and options.mismatch(value, "number") then
      local step = type(given.step) == "number" and " at step " .. text.exact(given.step) or ""
      errors.raise("%s: '%s' is %s%s", who, name, value == value and "infinite" or "NaN", step)
    elseif type(value) ~= "number" and type(value) ~= "string" and type(value) ~= "boolean" then
      errors.raise("%s: '%s' must be a number, string or boolean, but is %s", who, name, errors.describe(value))
    end
    row[name] = value
  end
  return row
end

---@param who string
---@param given table<string, any>
function Metrics:log(who, given)
  local row, stretch = checked_row(who, given), self.stretches[#self.stretches]
  if next(row) == nil then
    return
  end
  for name in pairs(row) do
    if not self.known[name] then
      add_columns(self, row)
    end
  end
  self.last, stretch.rows[#stretch.rows + 1] = row, row
  if self.unwritten then
    self.unwritten[#self.unwritten + 1] = csv.line(self.columns, row)
  end
  -- Rows are not left to pile up, since every collection would have to walk them.
  if stretch.journal and #stretch.rows >= FLUSH_ROWS then
    write_journal(stretch)
  end
  if host.clock() >= self.due or self.unwritten and #self.unwritten >= FLUSH_ROWS then
    self:flush()
  end
end

---Starts a loop's rows, with those that its checkpoint counts.
---@param name string?
---@param journal string
---@param bytes integer
function Metrics:enter_loop(name, journal, bytes)
  local stretch = { name = name, journal = journal, bytes = bytes, rows = {} }
  self.stretches[#self.stretches + 1], self.last = stretch, nil
  visit_stretch(stretch, function(row)
    add_columns(self, row)
    self.last, self.unwritten = row, nil
  end)
end

---Waits until the loop's rows are on the disk.
---@return integer bytes the length of its journal
function Metrics:sync_loop()
  local stretch = self.stretches[#self.stretches]
  if #stretch.rows > 0 then
    write_journal(stretch)
  end
  if stretch.bytes > 0 then
    system.sync(stretch.journal)
  end
  return stretch.bytes
end

---Forgets the loop's rows after the first `count`.
---@param count integer
function Metrics:rewind_loop(count)
  local stretch, rows = self.stretches[#self.stretches], {}
  visit_stretch(stretch, function(row)
    rows[#rows + 1] = #rows < count and row or nil
  end)
  stretch.rows, stretch.bytes, self.last, self.unwritten = rows, 0, rows[#rows], nil
end

function Metrics:leave_loop()
  self.stretches[#self.stretches + 1] = { rows = {}, bytes = 0 }
end

---@return boolean
function Metrics:is_empty()
  return #self.columns == 0
end

---The columns that are not axes, in the order that they appeared.
---@return string[]
function Metrics:measurements()
  local names, is_axis = {}, {}
  for _, name in ipairs(metrics.AXES) do
    is_axis[name] = true
  end
  for _, name in ipairs(self.columns) do
    names[#names + 1] = not is_axis[name] and name or nil
  end
  return names
end

---The first measurements of the latest row, as in "loss 0.012".
---@return string
function Metrics:summary()
  local parts, row = {}, self.last or {}
  for _, name in ipairs(self:measurements()) do
    if type(row[name]) == "number" and #parts < 3 then
      parts[#parts + 1] = name .. " " .. text.rounded(row[name], 4)
    end
  end
  return table.concat(parts, "  ")
end

return metrics
