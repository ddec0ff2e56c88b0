-- Pictures in a notebook: PNG, animated where there are several frames, and SVG for plots.

local console = require "neap.prompt.console"
local disk = require "neap.disk"
local errors = require "neap.errors"
local native = require "neap.native.render"
local plot = require "neap.report.plot"
local render = require "neap.render"
local text = require "neap.text"
local tree = require "neap.tree"

local notebook = {}

-- A notebook holds its pictures in itself, so a long animation is thinned.
local MOVIE_FRAMES, MOVIE_SIZE, MAX_BYTES = 150, 400, 100e6

local function display_png(path, words)
  local bytes = disk.read(path, MAX_BYTES)
  errors.check(bytes:find "^\137PNG", "neap.show: %s is not a PNG file", path)
  console.notebook.display { ["image/png"] = native.base64(bytes), ["text/plain"] = words }
end

local function display_written(words, write)
  local reserved = os.tmpname()
  local path = reserved .. ".png"
  local ok, problem = pcall(function()
    write(path)
    display_png(path, words)
  end)
  os.remove(path)
  os.remove(reserved)
  return ok or error(problem, 0)
end

---@param source any
---@param given table
function notebook.frames(source, given)
  local title, frames
  render.plan(source, given, function(look, chosen)
    title, frames = look.title, chosen
  end)
  local light = #frames > 1 and { size = MOVIE_SIZE, every = math.ceil(#frames / MOVIE_FRAMES) } or nil
  local words = #frames > 1 and "an animation of " .. text.count(#frames, "frame") or "a picture"
  display_written(title == "" and words or words .. ": " .. title, function(path)
    render.render(source, tree.merge(light, given, { out = path }))
  end)
end

---@param picture neap.Tensor
function notebook.picture(picture)
  display_written("a picture", function(path)
    local png = native.png(path, picture:size(2), picture:size(1), 1, 1)
    png:add(picture)
    png:finish()
  end)
end

---@param path string
function notebook.file(path)
  display_png(path, path)
end

---@param description neap.Plot
function notebook.plot(description)
  local svg, title = plot.svg(description), description.title or ""
  console.notebook.display { ["image/svg+xml"] = svg, ["text/plain"] = title ~= "" and title or "a plot" }
end

return notebook
