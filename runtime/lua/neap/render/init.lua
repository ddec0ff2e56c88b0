-- `neap.render`: pictures and movies of fields. Frames are read, drawn and written one at a time.

local dataset = require "neap.dataset"
local disk = require "neap.disk"
local errors = require "neap.errors"
local footages = require "neap.render.footage"
local json = require "neap.json"
local looks = require "neap.render.looks"
local native = require "neap.native.render"
local params = require "neap.params"
local progress = require "neap.progress"
local sequence = require "neap.sequence"
local system = require "neap.native.system"
local tensor = require "neap.native.tensor"
local tree = require "neap.tree"

local render = {}

local WHO = "neap.render"
local param = params.param

---The options, which are the command's flags too.
---@type table<string, neap.Param>
render.OPTIONS = {
  out = param { type = "path" },
  sequence = param { 1, type = "integer", min = 1, help = "which of a dataset's" },
  frames = param { type = "vector", help = "one, or FIRST..LAST, counting from 1, or from -1 at the end" },
  every = param { 1, type = "integer", min = 1, help = "draw only every so many frames" },
  fps = param { 25, type = "integer", min = 1, max = 1000, help = "an animation's frames a second" },
  field = param { type = "string", help = "a scalar, speed, vorticity, fire, liquid, snow or particles[/COLUMN]" },
  range = param { type = "vector", help = "LOW,HIGH: the ends of the scale" },
  colours = param {
    type = "string",
    choices = { "sequential", "diverging", "smoke", "fire", "ocean" },
    help = "sequential, diverging, smoke, fire or ocean",
  },
  size = param { type = "integer", min = 16, max = 8192, help = "pixels along the longer side" },
  legend = param { true, help = "the title, the time and the colour bar" },
  streamlines = param { false, help = "draw the velocity's streamlines, on a plane" },
  window = param { type = "vector", help = "LEFT,BOTTOM,RIGHT,TOP: the part of a plane to show, in metres" },
  slice = param { type = "string", choices = { "x", "y", "z" }, help = "in 3D, draw the plane across x, y or z" },
  at = param { 0.5, min = 0, max = 1, help = "the slice's place, as a share of the box" },
  azimuth = param { 30, type = "number", min = -1e6, max = 1e6, help = "the camera's, in degrees from +z towards +x" },
  elevation = param { 14, type = "number", min = -90, max = 90, help = "the camera's, in degrees" },
  zoom = param { 1, type = "number", min = 0.01, max = 1000, help = "at 1 the box fills the picture" },
  orbit = param { 0, type = "number", min = -1e6, max = 1e6, help = "degrees that the camera circles over a movie" },
  sun = param { { -75, 40 }, help = "AZIMUTH,ELEVATION in degrees; the azimuth is from the camera's" },
  opacity = param { 1, type = "number", min = 0, max = 1e6, help = "multiplies a volume's" },
  exposure = param { 1, type = "number", min = 0, max = 1e6, help = "multiplies a volume's light" },
  altitude = param { 120, type = "number", min = 0, max = 3e4, help = "for clouds, the camera's, in metres" },
  normals = param { false, help = "for clouds, also shade by the surface's slope" },
  device = param { type = "string", choices = { "cpu", "gpu" }, help = "for clouds, what draws: cpu or gpu" },
}

local LENGTHS = { frames = 2, range = 2, sun = 2, window = 4 }

---What is wrong with an option's value, as the rest of a sentence that starts with its name.
---@param name string
---@param value any
---@return string?
function render.fault(name, value)
  local fault = render.OPTIONS[name]:fault(value)
  if fault or not LENGTHS[name] then
    return fault
  elseif #value ~= LENGTHS[name] then
    return ("must have %d numbers, but has %d"):format(LENGTHS[name], #value)
  elseif name == "range" and value[1] >= value[2] then
    return ("must rise, but is from %g to %g"):format(value[1], value[2])
  elseif name == "sun" and (value[2] < 10 or value[2] > 90) then
    return ("must have an elevation from 10 to 90, but has %g"):format(value[2])
  end
end

---Whether a path has the extension of a picture or a movie.
---@param path string
---@return boolean
function render.writes(path)
  return disk.extension(path) == ".png" or disk.extension(path) == ".mp4"
end

local function read_options(who, given)
  errors.check(type(given) == "table", "%s: the options must be a table, but are %s", who, errors.describe(given))
  local o = tree.merge(given)
  o.frames = type(o.frames) == "number" and { o.frames, o.frames } or o.frames
  for _, name in ipairs(tree.keys(o)) do
    if not render.OPTIONS[name] then
      errors.raise("%s: unknown option '%s' %s", who, name, errors.suggestion(name, tree.keys(render.OPTIONS)))
    end
    local fault = render.fault(name, o[name])
    errors.check(not fault, "%s: '%s' %s", who, name, fault)
  end
  return o
end

---The options that a dataset's scene chose, less those that are no longer apt. A file never chooses where to write.
local function stored_options(data, given)
  local stored = data.attributes.render
  stored = type(stored) == "string" and read_options(data.path, json.decode(stored, data.path)) or {}
  stored.out, stored.frames, stored.every, stored.sequence = nil, nil, nil, nil
  if given.field and given.field ~= stored.field or given.slice ~= stored.slice and given.slice then
    stored.range, stored.colours, stored.opacity = nil, nil, nil
  end
  return stored
end

local function with_defaults(...)
  local defaults = {}
  for name, option in pairs(render.OPTIONS) do
    defaults[name] = option.default
  end
  return tree.merge(defaults, ...)
end

local function chosen_frames(count, o)
  local ends, frames = {}, {}
  for i, given in ipairs(o.frames or { 1, count }) do
    ends[i] = given < 0 and count + 1 + given or given
    local is_frame = ends[i] >= 1 and ends[i] <= count and given % 1 == 0
    errors.check(is_frame, "%s: there is no frame %g (they count from 1 to %d)", WHO, given, count)
  end
  errors.check(ends[1] <= ends[2], "%s: the first frame, %d, comes after the last, %d", WHO, ends[1], ends[2])
  for frame = ends[1], ends[2], o.every do
    frames[#frames + 1] = frame
  end
  return frames
end

---What stands under a frame's picture. Times have the digits that tell neighbours apart.
local function note_of(footage, frames, frame)
  local time = footage.time(frame)
  if not time then
    return footage.count > 1 and ("frame %d"):format(footage.numbers and footage.numbers[frame] or frame) or ""
  end
  local step = #frames > 1 and (footage.time(frames[2]) or 0) - (footage.time(frames[1]) or 0) or 0
  local decimals = step > 0 and math.ceil(math.max(0, 0.5 - math.log10(step)))
  return (decimals and decimals < 7 and "t = %." .. decimals .. "f s" or "t = %.4g s"):format(time)
end

---@param path string
---@param count integer
---@param fps integer
---@param picture_of fun(frame: integer): neap.Tensor
function render.write_png(path, count, fps, picture_of)
  disk.replace(path, function(temporary)
    local png
    for i = 1, count do
      local picture = picture_of(i)
      png = png or native.png(temporary, picture:size(2), picture:size(1), count, fps)
      png:add(picture)
    end
    png:finish()
  end)
end

local function draw(footage, o)
  errors.check(footage.shape, "%s: there is no field of 2 or 3 axes to draw", WHO)
  local frames = chosen_frames(footage.count, o)
  local look, meter, picture = looks.choose(footage, frames, o), progress.new("render", #frames), nil
  local function picture_of(i)
    picture = nil
    tensor.release_temporaries()
    picture = look.draw(frames[i], (i - 1) / #frames)
    if o.legend then
      picture = native.legend(look.bar, picture, look.title, note_of(footage, frames, frames[i]), look.is_dark)
    end
    meter:update(i)
    return picture
  end
  local pattern = o.out and disk.extension(o.out) == ".png" and sequence.pattern(o.out)
  if pattern then
    for i, frame in ipairs(frames) do
      render.write_png(pattern:path(footage.numbers and footage.numbers[frame] or frame), 1, o.fps, function()
        return picture_of(i)
      end)
    end
  elseif o.out and disk.extension(o.out) == ".mp4" then
    require("neap.formats.mp4").encode(o.out, #frames, o.fps, picture_of)
  elseif o.out then
    render.write_png(o.out, #frames, o.fps, picture_of)
  else
    picture_of(#frames)
  end
  meter:finish()
  return assert(picture), #frames
end

---@return neap.Footage
---@return table options with the defaults
---@return fun() close
local function open(source, given)
  local cache = type(source) == "string" and sequence.named_by(source, ".vdb")
  if cache then
    local o = with_defaults(given)
    o.frames = nil
    return require("neap.render.caches").open(cache, given.frames, o.field), o, function() end
  end
  local opened = type(source) == "string" and dataset.open(source)
  source = opened or source
  local o = with_defaults(dataset.is_dataset(source) and stored_options(source, given) or {}, given)
  return footages.of(source, o.sequence), o, function()
    if opened then
      opened:close()
    end
  end
end

---Tells `use` how `render.render` would draw a source, for pictures that go elsewhere than to a file.
---@param source any
---@param given table
---@param use fun(look: neap.Look, frames: integer[], note_of: fun(frame: integer): string)
function render.plan(source, given, use)
  local footage, o, close = open(source, read_options(WHO, given))
  errors.check(footage.shape, "%s: there is no field of 2 or 3 axes to draw", WHO)
  local frames = chosen_frames(footage.count, o)
  use(looks.choose(footage, frames, o), frames, function(frame)
    return note_of(footage, frames, frame)
  end)
  close()
end

---Raises if a scene's options could not draw its frames, before any time is spent on those.
---@param given table
---@param first table<string, neap.Field|neap.Tensor> the first frame
---@param count integer how many frames there will be
function render.check(given, first, count)
  if next(given) then
    local o, footage = with_defaults(read_options("neap.scene: 'render'", given)), footages.of(first)
    errors.check(footage.shape, "neap.scene: has 'render', but its state has no field to draw")
    chosen_frames(count, o)
    looks.choose(footage, { 1 }, o)
  end
end

---Draws frames, and writes them if `out` is given: to an MP4, a PNG, animated if they are several, or a PNG each.
---@param source any a dataset, its path or a run's folder; VDB files; or a state, a field, a tensor, or a list of them
---@param given table? docs/rendering.md lists the options
---@return neap.Tensor picture the last, as [height, width, 3] from 0 to 1, top row first
---@return integer count of the frames chosen
function render.render(source, given)
  given = read_options(WHO, given == nil and {} or given)
  if given.out then
    errors.check(render.writes(given.out), "%s: 'out' must end in .png or .mp4, but is '%s'", WHO, given.out)
    system.make_folder(disk.folder_of(given.out))
  end
  local footage, o, close = open(source, given)
  local picture, count = draw(footage, o)
  close()
  return picture, count
end

return render
