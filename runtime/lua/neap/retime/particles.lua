-- Retiming particles. Between two frames, each that has the same id in both follows the cubic that has its places and
-- velocities there, which is exact for free flight. A liquid's level set and velocity are made again from the result.

local dataset = require "neap.dataset"
local disk = require "neap.disk"
local frames = require "neap.retime.frames"
local native = require "neap.native.particles"
local particles = require "neap.particles"
local progress = require "neap.progress"
local sequence = require "neap.sequence"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local timing = require "neap.retime.timing"
local tree = require "neap.tree"

local retime = {}

---@param input string
---@return boolean
function retime.is_cache(input)
  if disk.extension(input) ~= ".h5" and disk.extension(input) ~= ".hdf5" then
    return disk.extension(input) == ".ply"
  end
  local data = dataset.open_quietly(input)
  data:close()
  return data:has "particles/count"
end

local function curve(set, a, b, share, seconds)
  local chord, sum = b.position - a.position, a.velocity + b.velocity
  -- Without a frame's length, it is what best relates the velocities to the motion.
  seconds = seconds or 2 * (chord * sum):sum():item() / math.max(tensor.sum_of_squares(sum), 1e-30)
  local early, late = a.velocity * seconds - chord, b.velocity * seconds - chord
  set.position = set.position + (early * (1 - share) - late * share) * (share * (1 - share))
end

---The particles that only one of two frames has. Newborn ones appear in the order of their ids, which is that of their
---birth, and the others go half way.
local function unmatched(set, matched, share, seconds, is_later)
  local lone = particles.take(set, native.others(matched, #set.id))
  local shown = tensor.ones { #lone.id } * (share < 0.5 and 1 or 0)
  if is_later and #lone.id > 0 then
    local order = lone.id:to "float32" - lone.id:to("float32"):min()
    shown = (order + 0.5):less((order:max() + 1) * share)
  end
  lone = particles.take(lone, particles.rows(shown))
  lone.position = lone.velocity and lone.position + lone.velocity * ((share - (is_later and 1 or 0)) * (seconds or 0))
    or lone.position
  return lone
end

---@param first neap.Particles
---@param second neap.Particles
---@param share number
---@param seconds number? between them
---@param is_straight boolean
---@return neap.Particles
local function between(first, second, share, seconds, is_straight)
  local in_first, in_second = particles.pair(first, second)
  local a, b = particles.take(first, in_first), particles.take(second, in_second)
  local set = particles.map(a, function(column, name)
    local other = b[name] or column
    return column:type() == "float32" and column + (other - column) * share or share < 0.5 and column or other
  end)
  if a.velocity and b.velocity and not is_straight then
    curve(set, a, b, share, seconds)
  end
  set = particles.join(set, unmatched(first, in_first, share, seconds, false))
  return particles.join(set, unmatched(second, in_second, share, seconds, true))
end

---What frames.write needs of a source.
local Source = {}
Source.__index = Source

function Source:keys()
  self.held = {}
end

Source.close = Source.keys

---@return table<string, neap.Particles>
function Source:sets_at(moment)
  local held, range, data = {}, self.range, self.data
  for _, number in ipairs(moment.keys) do
    held[number] = self.held[number] or dataset.sets_of(data, self.sequence, (number - range.first) / range.step + 1)
  end
  self.held = held
  local method, sets = self.settings.method, {}
  local seconds = self.settings.velocity_scale and self.settings.velocity_scale * range.step or data.dt
  for name, set in pairs(held[moment.keys[moment.share <= 0.5 and 1 or 2]]) do
    local is_between = moment.keys[2] and method ~= "nearest"
    set = is_between
        and between(held[moment.keys[1]][name], held[moment.keys[2]][name], moment.share, seconds, method == "blend")
      or tree.merge(set)
    set.position = self.size and set.position:maximum(0):minimum(self.size) or set.position
    set.velocity = set.velocity and set.velocity * moment.velocity
    sets[name] = set
  end
  return sets
end

function Source:write_moment(out, place, moment)
  local data, sets, made = self.data, self:sets_at(moment), {}
  for name, set in pairs(sets) do
    made[name .. "/count"] = tensor.tensor(#set.id, "int64")
  end
  local spacing = tonumber(data.attributes.particle_spacing)
  if self.size and spacing and sets.particles.velocity and moment.keys[2] and self.settings.method ~= "nearest" then
    made.level_set, made.velocity =
      require("neap.liquid.surface").of_particles(sets.particles, self.cells, data.dx, spacing, self.size:totable())
  end
  for _, name in ipairs(data.names) do
    local values = made[name]
      or frames.blended(self, name, moment, self.settings.method == "nearest")
        * (frames.is_rate(name) and moment.velocity or 1)
    out:write(name, self.sequence, place, values)
  end
  out:write_sets(self.sequence, place, sets)
  tensor.release_temporaries()
end

local function open(input, o)
  local data, found = dataset.open(input), disk.extension(input) == ".ply" and sequence.of(input)
  local self =
    { data = data, sequence = 1, held = {}, settings = { method = o.method, velocity_scale = o.velocity_scale } }
  self.range = found and { first = found.first, last = found.last, step = found.step }
    or { first = 0, last = data.frames - 1, step = 1 }
  self.files = found and found.files or {}
  if data:has "level_set" and data.dx then
    self.cells = {}
    for _, count in ipairs(data:shape "level_set") do
      table.insert(self.cells, 1, count)
    end
    self.size = tensor.tensor(self.cells) * data.dx
    for axis = 1, #self.cells do
      local side = tonumber(data.attributes["box_" .. ("xyz"):sub(axis, axis)])
      self.size[axis] = side and side > 0 and math.min(side, self.size[axis]) or self.size[axis]
    end
  end
  return setmetatable(self, Source)
end

local function write_points(source, pattern, moments, o, refuse)
  for _, path in pairs(pattern:files()) do
    for _, own in pairs(source.files) do
      if system.same_file(path, own) then
        refuse("the output %s would overwrite the input", pattern.text)
      end
    end
  end
  local seconds = source.data.dt and source.data.dt / source.range.step * (o.fps and o.fps[1] / o.fps[2] or 1)
  for i in progress.range(#moments, "retime") do
    require("neap.formats.ply").write_points(
      pattern:path(moments[i].frame),
      source:sets_at(moments[i]).particles,
      seconds
    )
    tensor.release_temporaries()
  end
  source.data:close()
  return { written = #moments, skipped = 0 }
end

---@param input string
---@param out string?
---@param o neap.RetimeOptions
---@param refuse fun(format: string, ...: any)
---@param announce fun(frames: integer)?
---@return neap.RetimeResult
function retime.retime(input, out, o, refuse, announce)
  if o.check or o.velocity or o.method == "paper" or o.method == "advect" then
    refuse "particles are matched by id, so 'check', 'velocity', and the methods paper and advect are not for them"
  end
  ---@cast out -nil
  local pattern = disk.extension(out) == ".ply" and sequence.pattern(out)
  if not pattern and (disk.extension(out) ~= ".h5" or o.shard) then
    refuse("the output must be a pattern such as drops.####.ply, or without 'shard' a .h5 file, but is '%s'", out)
  end
  local source = open(input, o)
  local moments = timing.moments(source.range, o, refuse)
  if pattern then
    if announce then
      announce(#moments)
    end
    return write_points(source, pattern, moments, o, refuse)
  elseif next(source.files) then
    refuse "PLY files retime to PLY files; neap convert makes a dataset of either"
  end
  return frames.write(source, out, moments, o, refuse)
end

return retime
