-- Looking through data for what would spoil training or a picture.

local arrays = require "neap.data.arrays"
local grids = require "neap.data.grid"
local incompressible = require "neap.world_model.incompressible"
local progress = require "neap.progress"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"

local faults = {}

-- Unless all are asked for, no more than about this many numbers, or frames, are looked at.
local MOST_NUMBERS, MOST_FRAMES = 2 ^ 28, 2 ^ 16
local PLACES_SHOWN = 4

-- A squared divergence above this share of its terms' is no incompressible flow's.
local DIVERGENT = 0.1

local KINDS = { "holds NaN or infinity", "is constant in space", "is the same as in the frame before" }

---Which of KINDS is true of a frame, if any.
local function fault_of(frame, before, components)
  if not frame:is_finite() then
    return 1
  elseif components then
    local values = frame:to("float32"):reshape { -1, components }
    -- If every cell equals the next, all are equal.
    if #values > 1 and values:slice(1, 2, #values):equals(values:slice(1, 1, #values - 1)) then
      return 2
    end
    return before and frame:equals(before) and 3 or nil
  end
end

---Keeps the count, and the first few runs of frames.
local function add_place(found, sequence, frame)
  local last = found[#found]
  found.count = (found.count or 0) + 1
  if last and last.sequence == sequence and last.last == frame - 1 then
    last.last = frame
  elseif #found <= PLACES_SHOWN then
    found[#found + 1] = { sequence = sequence, first = frame, last = frame }
  end
end

local function places_text(found)
  local parts = {}
  for i, run in ipairs(found) do
    local frames = run.last > run.first and ("frames %d..%d"):format(run.first, run.last) or "frame " .. run.first
    parts[i] = i > PLACES_SHOWN and "..." or ("sequence %d, %s"):format(run.sequence, frames)
  end
  return table.concat(parts, "; ")
end

---Calls `visit(sequence, first, last)` on every so many stretches of frames, and returns how many frames that was.
local function each_stretch(data, all, visit)
  local numbers, total, seen = 1, data.sequences * data.frames, 0
  for _, name in ipairs(data.names) do
    numbers = numbers + arrays.count(data:shape(name))
  end
  local length = math.min(data.frames, arrays.per_piece { numbers })
  local stretches = math.ceil(data.frames / length)
  local share = all and 1 or math.min(1, MOST_NUMBERS / (numbers * total), MOST_FRAMES / total)
  local count = math.ceil(share * stretches * data.sequences)
  for i in progress.range(count, "info") do
    local place = math.floor((i - 1) * (stretches * data.sequences - 1) / math.max(count - 1, 1))
    local first = place % stretches * length + 1
    local last = math.min(first + length - 1, data.frames)
    visit(math.floor(place / stretches) + 1, first, last)
    seen = seen + last - first + 1
    tensor.release_temporaries()
  end
  return seen
end

---The squared divergence over that of its terms, wherever the samples lie. It is 0 for a flow that has no such terms.
---@param velocity neap.Tensor [1, (z,) y, x, dim]
local function divergent_share(velocity)
  local least = math.huge
  for _, location in ipairs { "face", "cell" } do
    local found, terms = incompressible.divergence_squares(velocity, location)
    least = math.min(least, terms > 0 and found / terms or 0)
  end
  return least
end

---Whether a frame is nearly free of divergence only with its components reversed, as it is if it was stored x first.
---@param data neap.Dataset
---@param grid integer[]?
local function is_transposed(data, grid)
  local track = data.source.tracks.velocity
  if not (track and grid and #grid > 1 and grids.order_of(track.shape, grid) == 1) then
    return false
  end
  local velocity = track.read(1, data.frames, data.frames):to "float32"
  local share = velocity:is_finite() and divergent_share(velocity) or 0
  return share > DIVERGENT
    and divergent_share(velocity:take(-1, { unpack({ 3, 2, 1 }, 4 - #grid) })) < DIVERGENT * share
end

---@param data neap.Dataset
---@param all boolean? look at every frame, however long that takes
---@return string[] warnings
---@return integer seen how many frames were looked at
function faults.of_dataset(data, all)
  local grid, found, latest = grids.shape_of(data), {}, {}
  local seen = each_stretch(data, all, function(sequence, first, last)
    for _, name in ipairs(data.names) do
      local track, own = data.source.tracks[name], latest[name] or {}
      local order = grid and name ~= "actions" and grids.order_of(track.shape, grid)
      local block, before =
        track.read(sequence, first, last), own.sequence == sequence and own.next == first and own.frame or nil
      found[name] = found[name] or { {}, {}, {} }
      for i = 1, #block do
        local frame = block:select(1, i)
        local kind = fault_of(frame, before, order and (#grid) ^ order)
        if kind then
          add_place(found[name][kind], sequence, first + i - 1)
        end
        before = frame
      end
      latest[name] = { sequence = sequence, next = last + 1, frame = before }
    end
  end)
  local warnings = {}
  for kind, words in ipairs(KINDS) do
    for _, name in ipairs(data.names) do
      local places = found[name][kind]
      warnings[#warnings + 1] = places.count
        and ("'%s' %s in %s: %s"):format(name, words, text.count(places.count, "frame"), places_text(places))
    end
  end
  if is_transposed(data, grid) then
    warnings[#warnings + 1] =
      "'velocity' would be nearly free of divergence with its axes in the other order; see --axes"
  end
  return warnings, seen
end

---@param store neap.Store
---@param all boolean? look at the largest arrays too
---@return string[] warnings
function faults.of_arrays(store, all)
  local warnings, left = {}, all and math.huge or MOST_NUMBERS
  for _, name in ipairs(tree.keys(store.arrays)) do
    local array, is_finite = store.arrays[name], true
    if arrays.count(array.shape) > left then
      warnings[#warnings + 1] = ("'%s' is too large to look through; --all does"):format(name)
    else
      left = left - arrays.count(array.shape)
      arrays.each_piece(array, function(piece)
        is_finite = is_finite and piece:is_finite()
      end)
      warnings[#warnings + 1] = not is_finite and ("'%s' %s"):format(name, KINDS[1]) or nil
    end
  end
  return warnings
end

return faults
