-- `neap.retime`: checks what was asked for, opens the input, and hands it to the output of its kind.

local blender = require "neap.retime.blender"
local caches = require "neap.retime.cache"
local disk = require "neap.disk"
local errors = require "neap.errors"
local options = require "neap.options"
local progress = require "neap.progress"
local sequence = require "neap.sequence"
local system = require "neap.native.system"
local text = require "neap.text"
local timing = require "neap.retime.timing"

local retime = {}

local WHO = "neap.retime"

---@class neap.RetimeOptions: neap.RetimeSettings
---@field speed number?
---@field fps number[]? from, to
---@field curve (string|number[][]|fun(frame: number): number?)?
---@field freeze number?
---@field reverse boolean?
---@field hold boolean?
---@field cycle boolean?
---@field frames integer[]? first, last
---@field shard integer[]? which, of how many
---@field true_transforms boolean?
---@field check boolean?
---@field keep integer?

retime.METHODS = { "nearest", "blend", "advect", "paper", "flow" }

---@type table<string, neap.Rule>
retime.OPTIONS = {
  speed = { "number" },
  fps = { "table" },
  curve = {},
  freeze = { "number" },
  reverse = { "boolean" },
  hold = { "boolean" },
  cycle = { "boolean" },
  frames = { "table" },
  shard = { "table" },
  method = { choices = retime.METHODS, default = "flow" },
  velocity = { "string" },
  velocity_scale = { "nonnegative" },
  diffusion = { "nonnegative", default = 0.2 },
  filter = { choices = { "median", "mean" }, default = "median" },
  true_transforms = { "boolean" },
  check = { "boolean" },
  keep = { "count" },
}

local function is_pair(value, kind)
  return #value == 2 and not options.mismatch(value[1], kind) and not options.mismatch(value[2], kind)
end

local function has_map(o)
  return o.speed or o.fps or o.curve or o.freeze or o.reverse or o.cycle or o.hold
end

---What is wrong with the options taken together.
local function fault_of(o)
  local maps, curve = 0, type(o.curve)
  for _, name in ipairs { "speed", "fps", "curve", "freeze" } do
    maps = maps + (o[name] and 1 or 0)
  end
  local faults = {
    { maps > 1, "only one of 'speed', 'fps', 'curve' and 'freeze' can be given" },
    { not (has_map(o) or o.check), "the new timing is missing: give 'speed', 'fps', 'curve', 'freeze' or 'reverse'" },
    { o.hold and o.cycle, "only one of 'hold' and 'cycle' can be given" },
    { o.fps and not is_pair(o.fps, "positive"), "'fps' must be two rates above 0: from, and to" },
    { curve == "number" or curve == "boolean", "'curve' must be a path, a list of keys or a function" },
    { o.frames and not is_pair(o.frames, "integer"), "'frames' must be two whole numbers: the first and the last" },
    { o.shard and not is_pair(o.shard, "count"), "'shard' must be two whole numbers, and counts from 1" },
    { o.diffusion > 1, "'diffusion' must be from 0 to 1" },
    { o.keep and (o.keep < 2 or not o.check), "'keep' goes with 'check', and must be at least 2" },
  }
  for _, fault in ipairs(faults) do
    if fault[1] then
      return fault[2]
    end
  end
  return o.frames and o.frames[1] > o.frames[2] and "'frames' must not end before it begins"
    or o.frames and math.max(-o.frames[1], o.frames[2]) >= 1e9 and "'frames' must have at most nine digits"
    or o.shard and o.shard[1] > o.shard[2] and ("there is no shard %d of %d"):format(unpack(o.shard))
end

local function is_dataset(path)
  return disk.extension(path) == ".h5" or disk.extension(path) == ".hdf5"
end

local function resolved(input, refuse)
  errors.check(
    system.kind(input) or disk.extension(input) ~= "" or sequence.pattern(input),
    "%s: no such folder",
    input
  )
  local found = sequence.named_by(input, ".vdb") or sequence.named_by(input, ".ply")
  if found or system.kind(input) ~= "folder" then
    return found or input
  end
  return system.kind(input .. "/frames.h5") and input .. "/frames.h5" or refuse("%s holds no numbered VDB files", input)
end

local function pattern_of(path, role, refuse)
  local pattern = disk.extension(path) == ".vdb" and sequence.pattern(path)
  if not pattern then
    local before, after = path:match "^(.-)%d+(%.[vV][dD][bB])$"
    local hint = before and ("; did you mean %s####%s?"):format(before, after)
      or path:find "%$FF" and "; fractional frames are not read"
      or path:find "[._]%.vdb$" and "; a pattern with $F needs single quotes"
    refuse("the %s must be a pattern such as smoke.####.vdb, but is '%s'%s", role, path, hint or "")
  end
  return pattern --[[@as neap.Pattern]]
end

---@return any source of the input's kind
local function open(input, o, refuse)
  local is_paper = o.method == "paper" or o.check
  local settings = {
    method = o.method,
    velocity = o.velocity,
    velocity_scale = o.velocity_scale,
    diffusion = is_paper and o.diffusion or nil,
    filter = is_paper and o.filter or nil,
  }
  local source = is_dataset(input) and require("neap.retime.frames").open(input, settings)
    or caches.open(sequence.open(pattern_of(input, "input", refuse)), settings)
  local range = source.range
  -- The first frames of a cache are often empty.
  local middle = range.first + math.ceil((range.last - range.first) / range.step / 2) * range.step
  local ok, held = errors.try(source.keys, source, { o.velocity and middle })
  if ok and held[1] then
    source:check_velocity(held[1], refuse)
  end
  return source
end

---@return neap.RetimeResult
---@return string? noise the folder of it, if this is Blender's simulation and has any
local function write_sequence(input, out, o, refuse, announce)
  local pattern, cache = pattern_of(out, "output", refuse), open(input, o, refuse)
  local moments, whole = timing.moments(cache.range, o, refuse)
  if announce then
    announce(#moments)
  end
  local noise = blender.noise_path(cache.sequence.files[cache.range.first], cache.range.first)
  return require("neap.retime.output").write(cache, pattern, moments, whole, o, refuse), noise and disk.folder_of(noise)
end

---The files keep their names. Blender's keep their subfolders too, and the noise comes along.
local function write_folder(input, out, o, refuse, announce)
  local is_filed = blender.is_filed(pattern_of(input, "input", refuse):path(1))
  local name = input:match(is_filed and "[^/]*/[^/]*$" or "[^/]*$")
  local result, noise = write_sequence(input, out:gsub("/*$", "/", 1) .. name, o, refuse, announce)
  if noise and is_filed then
    local more = write_folder(resolved(noise, refuse), out, o, refuse)
    result.written, result.skipped = result.written + more.written, result.skipped + more.skipped
  end
  return result
end

local function is_folder(path)
  return system.kind(path) == "folder" or disk.extension(path) == "" and not sequence.pattern(path)
end

local function write(input, out, o, refuse, announce)
  if not is_dataset(input) and is_folder(out) then
    return write_folder(input, out, o, refuse, announce)
  elseif not is_dataset(input) then
    local result, noise = write_sequence(input, out, o, refuse, announce)
    if noise then
      progress.say("this cache also has noise, in %s; a folder as the output gets both", text.printable(noise))
    end
    return result
  elseif not is_dataset(out) then
    refuse("the output of a dataset must end in .h5, but is '%s'; neap convert makes VDB files of one", out)
  elseif o.shard then
    refuse "'shard' is for VDB sequences: a dataset is one file"
  end
  local source = open(input, o, refuse)
  return require("neap.retime.frames").write(source, out, (timing.moments(source.range, o, refuse)), o, refuse)
end

---@param input string
---@param out string?
---@param o neap.RetimeOptions checked one by one
---@param refuse fun(format: string, ...: any) raises for a wrong call
---@param announce fun(frames: integer)? called before any VDB file is written
---@return neap.RetimeResult
function retime.perform(input, out, o, refuse, announce)
  local fault = fault_of(o) or has_map(o) and not out and "the output is missing"
  if fault then
    refuse(fault)
  end
  input = resolved(input, refuse)
  local particles = require "neap.retime.particles"
  if particles.is_cache(input) then
    return particles.retime(input, out, o, refuse, announce)
  end
  local result = has_map(o) and write(input, out, o, refuse, announce) or {} ---@type neap.RetimeResult
  if o.check then
    local is_file = out and (disk.extension(out) == ".vdb" or is_dataset(out))
    local folder = is_file and disk.folder_of(out --[[@as string]]) or out or "."
    local frames = not has_map(o) and o.frames or nil
    result.check = require("neap.retime.check").run(open(input, o, refuse), folder, frames, o.keep, refuse)
  end
  return result
end

---Changes the timing of a cache of smoke, fire or particles. docs/retiming.md describes the options.
---@param input string a pattern of VDB or PLY files, or a dataset
---@param out string
---@param given table
---@return neap.RetimeResult
function retime.run(input, out, given)
  options.expect(WHO, "the input", input, "string")
  options.expect(WHO, "the output", out, "string")
  return retime.perform(input, out, options.read(WHO, given, retime.OPTIONS), function(format, ...)
    errors.raise(WHO .. ": " .. format, ...)
  end)
end

return retime
