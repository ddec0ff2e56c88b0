-- Recorded trajectories, from a dataset or a CSV file. The last tenth is held out.

local accuracy = require "neap.emulate.accuracy"
local csv = require "neap.csv"
local datasets = require "neap.dataset"
local disk = require "neap.disk"
local errors = require "neap.errors"
local layouts = require "neap.dynamics.layout"
local options = require "neap.options"
local progress = require "neap.progress"
local stores = require "neap.data.store"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"

local recordings = {}

recordings.OPTIONS = {
  super_step = { "count", default = 1 },
  actions = { "table" },
  dt = { "positive" },
  rates = { "boolean", default = false },
}

-- Columns that are no part of the state. One with no name is a table's index.
local LABELS = { time = "time", t = "time", sequence = "sequence", frame = "frame", [""] = "frame" }

local HELD_OUT, MAX_ROWS = 0.1, 8e6

-- Times that were written with few digits may be this fraction of a frame off.
local JITTER = 0.25

---What a file holds. Row t of a sequence's actions was in force during the step that made its frame t.
---@class neap.Recorded
---@field path string
---@field entries neap.VectorEntry[]
---@field sequences { vectors: neap.Tensor, actions: neap.Tensor }[]
---@field dt number?

---@param data neap.Dataset
---@return neap.Recorded
local function read_dataset(data)
  local found = { path = data.path, entries = {}, sequences = {}, dt = data.dt }
  for _, name in ipairs(data.names) do
    found.entries[#found.entries + 1] = name ~= "actions" and { name = name, shape = data:shape(name) } or nil
  end
  layouts.new(data.path, found.entries)
  errors.check(data.sequences * data.frames <= MAX_ROWS, "%s: a recording has at most %d frames", data.path, MAX_ROWS)
  for sequence = 1, data.sequences do
    local parts = {}
    for i, entry in ipairs(found.entries) do
      parts[i] = data:read(entry.name, sequence):reshape { data.frames, -1 }
    end
    local actions = data.actions > 0 and data:read("actions", sequence) or tensor.zeros { data.frames, 0 }
    found.sequences[sequence] = { vectors = tensor.concatenate(parts, 2), actions = actions }
    errors.check(
      found.sequences[sequence].vectors:is_finite() and actions:is_finite(),
      "%s: sequence %d holds NaN or infinity",
      data.path,
      sequence
    )
  end
  return found
end

---The entries that these columns make, and their order in a vector. NAME_x, NAME_y and perhaps NAME_z make one.
---@param names string[]
---@param chosen integer[]
local function group_axes(names, chosen)
  local axes, entries, order = {}, {}, {}
  for _, column in ipairs(chosen) do
    local stem, axis = names[column]:match "^(.+)[_. :]([xyzXYZ])$"
    if stem then
      axes[stem] = tree.merge(axes[stem], { [("xyz"):find(axis:lower())] = column })
    end
  end
  for _, column in ipairs(chosen) do
    local stem = names[column]:match "^(.+)[_. :][xyzXYZ]$"
    local vector = stem and axes[stem][1] and axes[stem][2] and axes[stem]
    if not vector or vector[1] == column then
      entries[#entries + 1] =
        { name = (vector and stem or names[column]):gsub("/", "_"), shape = { vector and #vector or nil } }
      for _, part in ipairs(vector or { column }) do
        order[#order + 1] = part
      end
    end
  end
  return entries, order
end

---Sorts the columns into actions, entries of the state, and those that only label a row.
---@param sheet neap.Sheet
---@param o table
local function read_header(sheet, o)
  local columns, rest, numbers = { actions = {} }, {}, {} ---@type table<string, any>, integer[], table
  for i, name in ipairs(sheet.names) do
    errors.check(name == "" or not numbers[name], "%s: two columns are named '%s'", sheet.path, text.printable(name))
    numbers[name] = i
  end
  for i, name in ipairs(o.actions or {}) do
    columns.actions[i] = numbers[options.choose(sheet.path, "a column of 'actions'", name, sheet.names)]
    numbers[name] = nil
  end
  for i, name in ipairs(sheet.names) do
    local plain = name:lower():gsub("%s*[%(%[].*", "")
    if numbers[name] and LABELS[plain] then
      columns[LABELS[plain]] = i
    elseif not o.actions and plain:find "^action" then
      columns.actions[#columns.actions + 1] = i
    elseif numbers[name] and sheet:is_numeric(i) then
      rest[#rest + 1] = i
    elseif numbers[name] then
      progress.say("%s: the column '%s' has no numbers, and is left out", sheet.path, text.printable(name))
    end
  end
  local entries
  entries, columns.states = group_axes(sheet.names, rest)
  return columns, entries
end

---The time between rows, which must be even within each sequence.
local function spacing_of(sheet, column, firsts)
  local rows, span, gaps = sheet.rows, 0, 0
  for i = 1, #firsts - 1 do
    span = span + sheet:number(firsts[i + 1] - 1, column) - sheet:number(firsts[i], column)
    gaps = gaps + firsts[i + 1] - 1 - firsts[i]
  end
  local dt, sequence = span / gaps, 1
  for row = 1, #rows do
    local gap = row ~= firsts[sequence] and sheet:number(row, column) - sheet:number(row - 1, column)
    sequence = gap and sequence or sequence + 1
    if gap and not (gap > 0 and math.abs(gap - dt) <= JITTER * dt) then
      errors.raise(
        "%s:%d: the time moves by %g, but by %g on average; frames must be evenly spaced",
        sheet.path,
        rows[row].line,
        gap,
        dt
      )
    end
  end
  return gaps > 0 and dt or nil
end

---A sequence ends where the column `sequence` changes or, if there is none, where the time goes back.
---@param path string
---@param o table
---@return neap.Recorded
local function read_csv(path, o)
  local sheet = csv.read(path)
  local columns, entries = read_header(sheet, o)
  local rows, firsts, sequences = sheet.rows, {}, {}
  for row = 1, #rows do
    local is_first = row == 1 or columns.sequence and rows[row][columns.sequence] ~= rows[row - 1][columns.sequence]
    is_first = is_first
      or not columns.sequence
        and columns.time
        and sheet:number(row, columns.time) < sheet:number(row - 1, columns.time)
    firsts[#firsts + 1] = is_first and row or nil
  end
  firsts[#firsts + 1] = #rows + 1
  local function block(i, chosen)
    local numbers = {}
    for row = firsts[i], firsts[i + 1] - 1 do
      for _, column in ipairs(chosen) do
        numbers[#numbers + 1] = sheet:number(row, column)
      end
    end
    return tensor.tensor(numbers):reshape { firsts[i + 1] - firsts[i], #chosen }
  end
  for i = 1, #firsts - 1 do
    sequences[i] = { vectors = block(i, columns.states), actions = block(i, columns.actions) }
  end
  return {
    path = path,
    entries = entries,
    sequences = sequences,
    dt = columns.time and spacing_of(sheet, columns.time, firsts),
  }
end

---Adds each entry's backward difference, which costs a sequence its first frame.
---@param found neap.Recorded
---@param dt number
local function add_rates(found, dt)
  for i = 1, #found.entries do
    table.insert(found.entries, { name = found.entries[i].name .. "_rate", shape = found.entries[i].shape })
  end
  for _, sequence in ipairs(found.sequences) do
    local count = #sequence.vectors
    local later = sequence.vectors:slice(1, 2, count)
    sequence.vectors = tensor.concatenate({ later, (later - sequence.vectors:slice(1, 1, count - 1)) / dt }, 2)
    sequence.actions = sequence.actions:slice(1, 2, count)
  end
end

---For each frame, the mean action of the super-step that starts there.
local function actions_ahead(actions, stride)
  local padded, total = tensor.concatenate { actions, tensor.zeros { stride, actions:size(2) } }, actions * 0
  for i = 1, stride do
    total = padded:slice(1, i + 1, i + #actions) + total
  end
  return total / stride
end

---Splits off the last sequences, or the end of the only one.
local function hold_out(sequences)
  local last, held = sequences[#sequences], {}
  if #sequences == 1 then
    local count = #last.vectors
    local kept = count - math.ceil(HELD_OUT * count)
    held[1] = { vectors = last.vectors:slice(1, kept + 1, count), actions = last.actions:slice(1, kept + 1, count) }
    last.vectors, last.actions = last.vectors:slice(1, 1, kept), last.actions:slice(1, 1, kept)
  end
  for i = 1, held[1] and 0 or math.ceil(HELD_OUT * #sequences) do
    held[i] = table.remove(sequences)
  end
  return held
end

---Rollouts of one length, as many as fit.
local function rollouts_of(path, held, stride)
  local steps, vectors, actions = 0, {}, {}
  for _, sequence in ipairs(held) do
    steps = math.max(steps, math.min(math.floor((#sequence.vectors - 1) / stride), accuracy.STEPS))
  end
  errors.check(steps > 0, "%s: there are too few frames to hold out a super-step of %d", path, stride)
  for _, sequence in ipairs(held) do
    for first = 1, #sequence.vectors - steps * stride, steps * stride do
      local rows = {}
      for i = 0, steps do
        rows[i + 1] = first + i * stride
      end
      vectors[#vectors + 1] = sequence.vectors:take(1, rows)
      actions[#vectors] = sequence.actions:take(1, rows):slice(1, 1, steps)
    end
  end
  return tensor.stack(vectors, 2), tensor.stack(actions, 2)
end

---@class neap.Recording
---@field layout neap.VectorLayout
---@field dt number of a super-step
---@field actions integer
---@field data neap.Trajectories
---@field vectors neap.Tensor of the held-out rollouts
---@field inputs neap.Tensor and their actions

---@param source string|neap.Dataset
---@param o table
---@return neap.Recording
function recordings.read(source, o)
  local found
  if type(source) == "string" and ({ [".csv"] = true, [".tsv"] = true, [".txt"] = true })[disk.extension(source)] then
    found = read_csv(source, o)
  else
    errors.check(not o.actions, "neap.emulate: 'actions' names a CSV file's columns, but a dataset has its own")
    found = type(source) == "string" and stores.using(datasets.open(source), read_dataset)
      or read_dataset(source --[[@as neap.Dataset]])
  end
  local dt = errors.check(o.dt or found.dt, "%s: it has no times, so give 'dt'", found.path)
  if o.rates then
    add_rates(found, dt)
  end
  local layout, stride, sequences = layouts.new(found.path, found.entries), o.super_step, {}
  for _, sequence in ipairs(found.sequences) do
    if #sequence.vectors > stride then
      sequences[#sequences + 1] = { vectors = sequence.vectors, actions = actions_ahead(sequence.actions, stride) }
    end
  end
  errors.check(sequences[1], "%s: no sequence is long enough for a super-step of %d", found.path, stride)
  local self, vectors, actions, lengths = { layout = layout, dt = dt * stride }, {}, {}, {}
  self.vectors, self.inputs = rollouts_of(found.path, hold_out(sequences), stride)
  for i, sequence in ipairs(sequences) do
    vectors[i], actions[i], lengths[i] = sequence.vectors, sequence.actions, #sequence.vectors
  end
  self.data =
    { vectors = tensor.concatenate(vectors), actions = tensor.concatenate(actions), lengths = lengths, stride = stride }
  self.actions = self.data.actions:size(2)
  return self
end

return recordings
