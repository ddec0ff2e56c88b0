-- Pictures in a notebook: PNG, animated where there are several frames, and SVG for plots.

local console = require "neap.prompt.console"
local disk = require "neap.disk"
local errors = require "neap.errors"
local html = require "neap.report.html"
local native = require "neap.native.render"
local plot = require "neap.report.plot"
local render = require "neap.render"
local text = require "neap.text"
local tree = require "neap.tree"

local notebook = {}

-- A notebook holds its pictures in itself, so a long animation is thinned.
local MOVIE_FRAMES, MOVIE_SIZE, MAX_BYTES = 150, 400, 100e6
local PLOT_WIDTH, PLOT_HEIGHT, LINE_HEIGHT = 640, 300, 24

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

-- An SVG that is put straight into a page styles the whole page, so each rule names this one.
local SVG = [[
<svg xmlns="http://www.w3.org/2000/svg" class="neap" width="%d" height="%d" font-family="sans-serif" font-size="12">
<style>
.neap text { fill: #606878; } .neap .plot { text-anchor: middle; } .neap .grid { stroke: #eceff4; }
.neap .axis { fill: none; stroke: #a9b1bf; } .neap circle { stroke-width: 3; }
.neap polyline { fill: none; stroke-width: 2; stroke-linejoin: round; } .neap .dense { stroke-width: 1; }
</style>
<rect width="100%%" height="100%%" fill="#fff"/>
<text x="50%%" y="17" text-anchor="middle" font-size="14" font-weight="bold">%s</text>
]]

---@param description neap.Plot
function notebook.plot(description)
  local given, all = plot.read(description, PLOT_WIDTH, PLOT_HEIGHT)
  local top = given.title == "" and 0 or LINE_HEIGHT
  local place = ('<svg y="%d" width="%d" height="%d"'):format(top, PLOT_WIDTH, PLOT_HEIGHT)
  local parts = { (plot.draw(description, PLOT_WIDTH, PLOT_HEIGHT):match "^.-</svg>":gsub("^<svg", place)) }
  local x, y = math.huge, top + PLOT_HEIGHT - LINE_HEIGHT / 2
  for i, series in ipairs(all) do
    local label = (series.name or "") .. (series.omitted > 0 and (" (%d left out)"):format(series.omitted) or "")
    if label ~= "" then
      local width = 50 + 7 * #label
      x, y = x + width > PLOT_WIDTH and 60 or x, x + width > PLOT_WIDTH and y + LINE_HEIGHT or y
      local key = '<polyline stroke="%s" points="%d,%d %d,%d"/><text x="%d" y="%d">%s</text>'
      parts[#parts + 1] = html.format(key, plot.colour(i), x, y, x + 22, y, x + 28, y + 4, label)
      x = x + width
    end
  end
  local svg = html.format(SVG, PLOT_WIDTH, y + LINE_HEIGHT / 2, given.title) .. table.concat(parts) .. "</svg>"
  console.notebook.display { ["image/svg+xml"] = svg, ["text/plain"] = given.title ~= "" and given.title or "a plot" }
end

return notebook
