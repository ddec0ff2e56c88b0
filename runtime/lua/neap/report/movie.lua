-- Movies of fields: choosing their frames, flattening volumes, and writing the file.

local disk = require "neap.disk"
local errors = require "neap.errors"
local options = require "neap.options"
local render = require "neap.native.render"

local movie = {}

local WHO = "report:movie"

-- These keep a report light enough for a browser.
local MAX_FRAMES, MIN_FRAMES, MAX_CELLS = 500, 25, 16e6

local MAX_PANELS = 8

---@class neap.Panel
---@field frames neap.Tensor [frame, (z,) y, x]
---@field title string?
---@field scale string? panels that name the same one share their colours

local PANEL = { frames = { "tensor", required = true }, title = { "string", default = "" }, scale = { "string" } }

---Every how many frames one is shown.
---@param frames integer
---@param cells integer in the picture of one frame
---@return integer
function movie.stride(frames, cells)
  return math.ceil(frames / math.max(MIN_FRAMES, math.min(MAX_FRAMES, math.floor(MAX_CELLS / cells))))
end

---Frames as [frame, y, x]: a volume's are its mean along z.
---@param frames neap.Tensor
---@return neap.Tensor
function movie.project(frames)
  return frames:rank() == 4 and frames:mean(2) or frames
end

local function read_panels(given)
  errors.check(#given >= 1 and #given <= MAX_PANELS, "%s: takes a list of 1 to %d panels", WHO, MAX_PANELS)
  local panels, scales = {}, {}
  for i, entry in ipairs(given) do
    local panel = options.read(WHO, entry, PANEL)
    local frames, scale = panel.frames, panel.scale or i
    if frames:rank() < 3 or frames:rank() > 4 or frames:size() == 0 then
      errors.raise("%s: panel %d's frames must be [frame, (z,) y, x], but are %s", WHO, i, errors.describe(frames))
    end
    local count, first = frames:size(1), given[1].frames:size(1)
    errors.check(count == first, "%s: panel %d has %d frames, but the first has %d", WHO, i, count, first)
    scales[scale] = scales[scale] or i
    panels[i] = { title = panel.title, frames = movie.project(frames:detach():to "float32"), scale = scales[scale] }
  end
  return panels
end

---@param path string
---@param given neap.Panel[]
---@param spacing integer how many frames apart the given ones are
function movie.write(path, given, spacing)
  local panels, shown = read_panels(given), {}
  local count = panels[1].frames:size(1)
  local stride = movie.stride(count, panels[1].frames:size() / count)
  for frame = 1, count, stride do
    shown[#shown + 1] = frame
  end
  for _, panel in ipairs(stride > 1 and panels or {}) do
    panel.frames = panel.frames:take(1, shown)
  end
  disk.replace(path, function(temporary)
    render.movie(temporary, panels, stride * spacing)
  end)
end

return movie
