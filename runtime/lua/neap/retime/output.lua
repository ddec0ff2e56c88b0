-- Retiming a sequence of VDB files into another.
--
-- Each output file says, in its metadata, what it was made from. A rerun skips it if that is still so.

local blender = require "neap.retime.blender"
local disk = require "neap.disk"
local errors = require "neap.errors"
local failure = require "neap.failure"
local files = require "neap.native.vdb"
local host = require "neap.native.host"
local json = require "neap.json"
local keys = require "neap.retime.key"
local progress = require "neap.progress"
local system = require "neap.native.system"
local text = require "neap.text"
local tree = require "neap.tree"
local vdb = require "neap.vdb"

local output = {}

local STAMP = "neap_retime"
local LARGEST_HALF = 65504

local function stamp_of(cache, moment, o)
  local inputs = {}
  for i, number in ipairs(moment.keys) do
    inputs[i] = cache:fingerprint(number)
  end
  return json.encode {
    format_version = disk.FORMAT_VERSION,
    neap = host.version,
    keys = moment.keys,
    inputs = inputs,
    share = moment.share,
    velocity = moment.velocity,
    settings = cache.settings,
    true_transforms = o.true_transforms,
  }
end

local function is_finished(path, stamp)
  if not system.kind(path) then
    return false
  end
  local ok, file = errors.try(files.read, path)
  errors.check(not host.interrupted(), "interrupted")
  local found = ok and file:metadata()[STAMP]
  if ok then
    file:close()
  end
  return found == stamp
end

---Appends a layer of a key: a new volume in its likeness, or else the layer as it is.
local function add(file, key, layer, volume, factor, o)
  local is_moved = o.true_transforms and key.config ~= nil
  if layer.volume and (factor ~= 1 or is_moved) then
    volume = factor ~= 1 and (volume or layer.volume):scale(factor) or volume or layer.volume
    local summary = layer.float16 and math.abs(factor) > 1 and volume:summary()
    local fits = not summary or math.max(summary.greatest, -summary.least) <= LARGEST_HALF
    errors.check(fits, "frame %d: the rescaled '%s' is too large for half precision", key.number, layer.name)
  end
  if volume then
    file:add(volume, key.file, layer.index, is_moved)
  else
    file:add_copy(key.file, layer.index)
  end
end

local function build(cache, moment, o)
  local held = cache:keys(moment.keys)
  local nearest = held[moment.share <= 0.5 and 1 or 2]
  local is_between = held[2] and o.method ~= "nearest"
  local volume_of = is_between and cache:interval(moment.keys):at(moment.share)
  local file, added = files.create(nearest.file), {}
  for _, key in ipairs { nearest, is_between and held[held[1] == nearest and 2 or 1] or nil } do
    local velocity = keys.velocity_ids(key, o.velocity)
    for _, layer in ipairs(key.layers) do
      if is_between and not layer.volume then
        local format = "grid '%s' (%s) cannot be interpolated, and is taken from the nearest key"
        cache:note(layer.id, format, layer.name, layer.type:find "^pt" and "points" or layer.type)
      end
      if not added[layer.id] and (key == nearest or layer.volume) then
        added[layer.id] = true
        add(file, key, layer, volume_of and volume_of(layer.id), velocity[layer.id] and moment.velocity or 1, o)
      end
    end
  end
  return file, nearest
end

---Blender's domain needs a config file beside each frame. Its time goes with the rescaled velocity.
local function write_config(cache, key, path, moment)
  local range, own = cache.range, blender.config_path(cache.sequence.files[key.number], key.number)
  path = blender.config_path(path, moment.frame)
  if system.same_file(disk.folder_of(path), disk.folder_of(own)) then
    return
  end
  local number = key.number + (key.number < range.last and range.step or -range.step)
  local ok, other = errors.try(blender.read_config, blender.config_path(cache.sequence.files[key.number], number))
  local step = ok and (other.time - key.config.time) / (number - key.number) or 0
  blender.write_config(
    path,
    key.config,
    moment.frame * step * (moment.velocity ~= 0 and moment.rate / moment.velocity or 1)
  )
end

local function make(cache, moment, path, o)
  local stamp = stamp_of(cache, moment, o)
  if is_finished(path, stamp) then
    return "skipped"
  end
  local file, nearest = build(cache, moment, o)
  if nearest.config and blender.is_filed(path) and not o.true_transforms then
    write_config(cache, nearest, path, moment)
  end
  local seconds = o.fps and tonumber(file:metadata()[vdb.FRAME_SECONDS] or "")
  if seconds then
    file:set_metadata(nil, vdb.FRAME_SECONDS, text.exact(seconds * o.fps[1] / o.fps[2]))
  end
  file:set_metadata(nil, STAMP, stamp)
  vdb.start_saving(file, path)
  return "written"
end

---Refuses an output that would replace an input, or join the input's sequence.
local function check_apart(cache, pattern, moments, refuse)
  local own, inputs = cache.sequence.pattern, {}
  if system.same_file(pattern.folder, own.folder) and pattern.before == own.before and pattern.after == own.after then
    refuse("the output %s would overwrite the input %s", pattern.text, own.text)
  end
  for number in pairs(cache.sequence.files) do
    for _, path in ipairs(cache:paths(number)) do
      inputs[system.kind(path) and system.real_path(path) or ""] = path
    end
  end
  for _, moment in ipairs(moments) do
    local path = pattern:path(moment.frame)
    local input = system.kind(path) and inputs[system.real_path(path)]
    if input then
      refuse("the output %s would overwrite the input %s", path, input)
    end
  end
end

local function note_leftovers(cache, pattern, whole)
  local count, example = 0, nil
  local found = pattern:files()
  for _, number in ipairs(tree.keys(found)) do
    if number < whole[1] or number > whole[2] then
      count, example = count + 1, example or found[number]
    end
  end
  if count > 0 then
    cache:note("leftovers", "%s from before, such as %s, lie outside this timing", text.count(count, "file"), example)
  end
end

---An input that cannot be read costs only the frames that need it.
local function unreadable(cache, moment, known)
  for _, number in ipairs(moment.keys) do
    local problem = known[number]
      or failure.catch(function()
        cache:fingerprint(number)
        cache:keys { number }
      end)
    if problem and problem.status ~= failure.INTERRUPTED then
      known[number] = problem
      return problem
    end
  end
end

---What a killed run left of these frames. Other frames may be another shard's.
local function remove_temporaries(pattern, moments)
  local own = {}
  for _, moment in ipairs(moments) do
    own[pattern:path(moment.frame):match "[^/]*$"] = true
  end
  disk.remove_temporaries(pattern.folder, own)
end

local function make_all(cache, pattern, moments, o, tally)
  local counts, known, lost = tally.counts, tally.known, tally.lost
  local meter = progress.new("retime", #moments)
  for i, moment in ipairs(moments) do
    local outcome
    local problem = known[moment.keys[1]]
      or known[moment.keys[2]]
      or failure.catch(function()
        outcome = make(cache, moment, pattern:path(moment.frame), o)
      end)
    if problem then
      problem = problem.status ~= failure.INTERRUPTED and unreadable(cache, moment, known) or error(problem)
      cache:note(problem.message, "%s", problem.message)
      lost[#lost + 1] = moment.frame
    else
      counts[outcome] = counts[outcome] + 1
    end
    -- Skipped frames say nothing about the time that is left.
    meter = outcome == "skipped" and counts.written == 0 and progress.new("retime", #moments, i) or meter
    meter:update(i)
  end
  meter:finish()
end

---@class neap.RetimeResult
---@field written integer? frames
---@field skipped integer? those that were finished before
---@field check neap.RetimeCheck?

---@param cache neap.Cache
---@param pattern neap.Pattern
---@param moments neap.RetimeMoment[]
---@param whole integer[] the first and last frames of the whole output
---@param o neap.RetimeOptions
---@param refuse fun(format: string, ...: any)
---@return neap.RetimeResult
function output.write(cache, pattern, moments, whole, o, refuse)
  system.make_folder(pattern.folder)
  check_apart(cache, pattern, moments, refuse)
  remove_temporaries(pattern, moments)
  local counts, known, lost = { written = 0, skipped = 0 }, {}, {}
  local problem = failure.catch(make_all, cache, pattern, moments, o, { counts = counts, known = known, lost = lost })
  files.finish_saving()
  if problem then
    error(problem)
  end
  cache:close()
  note_leftovers(cache, pattern, whole)
  if #lost > 0 then
    local bad = tree.keys(known)
    local format = "%s could not be made (between %d and %d), for want of input frame %s; the other %d are finished"
    local named = table.concat(bad, ", ", 1, math.min(#bad, 8)) .. (#bad > 8 and ", ..." or "")
    errors.raise(format, text.count(#lost, "output frame"), lost[1], lost[#lost], named, #moments - #lost)
  end
  return counts
end

return output
