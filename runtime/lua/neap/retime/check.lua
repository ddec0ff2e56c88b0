-- `--check`: leaves input frames out, rebuilds them by each method, and compares them with the real ones.

local disk = require "neap.disk"
local errors = require "neap.errors"
local native = require "neap.native.volume"
local pictures = require "neap.native.render"
local progress = require "neap.progress"
local stages = require "neap.render.stage"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local text = require "neap.text"

local check = {}

local METHODS = require("neap.retime").METHODS

-- Unless frames are named, so many gaps are tried, spread over the input.
local MOST_GAPS = 8
local STAGE_VOXELS, PANEL_PIXELS, PANEL_WIDTH = 2 ^ 23, 420, 260

---@class neap.RetimeCheck
---@field errors table<integer, table<string, number>> mean relative L2 errors, by how many frames apart the keys are
---@field text string

---The first keys of the gaps to try.
local function gaps_of(range, frames, keep)
  local first, last = unpack(frames or { range.first, range.last })
  local all, chosen = {}, {}
  for number = range.first, math.min(last, range.last) - keep * range.step, range.step do
    all[#all + 1] = number >= first and number >= (all[#all] or -math.huge) + keep * range.step and number or nil
  end
  for i = 1, frames and #all or math.min(#all, MOST_GAPS) do
    chosen[i] = all[frames and i or math.ceil(i * #all / math.min(#all, MOST_GAPS))]
  end
  return chosen
end

local function difference(volume, truth)
  local where = native.cover(native.placement(truth), { { truth }, { volume } }, 0)
  return native.combine(native.warp(volume, where), 1, truth, -1)
end

---Each method's version of a frame that was left out, and its error. Nil if the frame has no smoke.
local function trial_of(source, numbers, share)
  local interval = source:interval(numbers)
  local id = interval:guiding_ids()[1]
  local real = id and (source:relate(interval.keys[1], source:keys(numbers)[3])).by_id[id]
  if not (real and real.volume and real.summary.squares > 0) then
    return nil
  end
  local trial = { frame = numbers[3], name = real.name, truth = real.volume, errors = {}, volumes = {} }
  for _, method in ipairs(METHODS) do
    local volume = interval:at(share, method)(id) or interval:pair(id)[1].volume
    trial.volumes[method] = volume
    trial.errors[method] = math.sqrt(difference(volume, real.volume):summary().squares / real.summary.squares)
  end
  return trial
end

local function panel(values, colouring, title, note)
  local rows, columns = values:size(1), values:size(2)
  local zoom = math.min(PANEL_PIXELS / rows, (columns > rows and PANEL_PIXELS or PANEL_WIDTH) / columns)
  local plane = { values = values, left = 0, bottom = 0, right = columns, top = rows }
  plane.colours, plane.low, plane.high = unpack(colouring)
  local picture = pictures.plane(plane, math.ceil(zoom * columns), math.ceil(zoom * rows))
  return pictures.legend({}, picture, title, note, true)
end

---The real frame and each method's, seen through from the side; and under them, their errors on the same scale.
local function draw(trial, up, path)
  local stage = stages.new(up, STAGE_VOXELS)
  stage:include(trial.truth)
  stage:include(trial.volumes.blend)
  local function seen(volume)
    local values = stage:tensor(volume):abs()
    return values:rank() == 3 and values:sum(1) or values
  end
  local truth = seen(trial.truth)
  local high = math.max(truth:max():item(), 1e-30)
  local smoke, fire = { "smoke", 0, high }, { "fire", 0, high / 2 }
  local columns = { { panel(truth, smoke, "real", "frame " .. trial.frame), panel(truth * 0, fire, "error", "") } }
  for _, method in ipairs(METHODS) do
    local volume, found = trial.volumes[method], ("%.3f"):format(trial.errors[method])
    local off = seen(difference(volume, trial.truth))
    columns[#columns + 1] = { panel(seen(volume), smoke, method, ""), panel(off, fire, method, found) }
  end
  for i, column in ipairs(columns) do
    columns[i] = tensor.concatenate(column, 1)
  end
  local picture = tensor.concatenate(columns, 2)
  disk.replace(path, function(temporary)
    local png = pictures.png(temporary, picture:size(2), picture:size(1), 1, 1)
    png:add(picture)
    png:finish()
  end)
end

---The mean errors with every `keep`th frame kept, and the trial worth a picture: the middle frame of the last gap.
local function try(source, gaps, keep, rows)
  local step, means, count, shown = source.range.step, {}, 0, nil
  for gap in progress.range(#gaps, ("check, every %d"):format(keep)) do
    for left_out = 1, keep - 1 do
      local first = gaps[gap]
      local trial = trial_of(source, { first, first + keep * step, first + left_out * step }, left_out / keep)
      if trial then
        local row = { keep, trial.frame }
        count, shown = count + 1, (not shown or left_out <= keep / 2) and trial or shown
        for _, method in ipairs(METHODS) do
          means[method] = (means[method] or 0) + (trial.errors[method] - (means[method] or 0)) / count
          row[#row + 1] = text.rounded(trial.errors[method], 5)
        end
        rows[#rows + 1] = table.concat(row, ",")
      end
    end
  end
  return shown and means, count, shown
end

---Writes check.csv, with each frame's errors, and a picture for each spacing.
---@param source neap.RetimeSource
---@param folder string
---@param frames integer[]? the first and last input frames to use
---@param keep integer?
---@param refuse fun(format: string, ...: any)
---@return neap.RetimeCheck
function check.run(source, folder, frames, keep, refuse)
  local result, name, written = { errors = {} }, "", { (folder:gsub("/*$", "/check.csv", 1)) }
  local rows, lines = { "keep,frame," .. table.concat(METHODS, ",") }, { { "keep", "frames", unpack(METHODS) } }
  if #gaps_of(source.range, frames, keep or 2) == 0 then
    refuse("'check' needs at least %d input frames", (keep or 2) + 1)
  end
  system.make_folder(folder)
  for _, every in ipairs(keep and { keep } or { 2, 4 }) do
    local means, count, shown = try(source, gaps_of(source.range, frames, every), every, rows)
    if means and shown then
      local line = { "1 in " .. every, tostring(count) }
      for _, method in ipairs(METHODS) do
        line[#line + 1] = ("%.3f"):format(means[method])
      end
      written[#written + 1] = folder:gsub("/*$", ("/check-%d.png"):format(every), 1)
      draw(shown, source.up, written[#written])
      result.errors[every], lines[#lines + 1], name = means, line, text.printable(shown.name)
    end
  end
  source:close()
  errors.check(#lines > 1, "the frames that were left out hold no smoke to compare")
  disk.write(written[1], table.concat(rows, "\n") .. "\n")
  local format = "Mean relative L2 error of '%s' on the frames left out:\n%s\nSee %s"
  result.text = format:format(name, text.columns(lines, "  "), table.concat(written, ", "))
  return result
end

return check
