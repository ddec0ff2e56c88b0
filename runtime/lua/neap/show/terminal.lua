-- Pictures in a terminal. A character is two pixels: "▀" in one colour on another. Curves are drawn in Braille's dots.
-- Where the output is no terminal, or NO_COLOR is set, brightness is drawn in ASCII.

local errors = require "neap.errors"
local host = require "neap.native.host"
local plot = require "neap.report.plot"
local render = require "neap.render"
local system = require "neap.native.system"
local text = require "neap.text"
local tree = require "neap.tree"

local terminal = {}

local MAX_COLUMNS, PLOT_ROWS, SHADES, RESET = 160, 14, " .:-=+*#%@", "\27[0m"

-- A picture is drawn this many times finer than it is shown, so that no thin feature falls between pixels.
local FINENESS = 3

local function has_colour()
  return system.terminal_width(1) and (os.getenv "NO_COLOR" or "") == "" and os.getenv "TERM" ~= "dumb"
end

---The columns and rows that a picture may take.
local function room()
  local columns, rows = system.terminal_width(1)
  return math.max(8, math.min((columns or 80) - 1, MAX_COLUMNS)), math.max(4, (rows or 24) - 3)
end

local function level(share, top)
  return share == share and math.floor(top * math.max(0, math.min(share, 1)) + 0.5) or 0
end

---The nearest of the 256 colours that every terminal has: a cube of 6 levels a side, and 24 greys.
local function indexed(r, g, b)
  local grey = level(((r + g + b) / 3 - 8) / 230, 23)
  local cube, cube_gap, grey_gap = 0, 0, 0
  for _, value in ipairs { r, g, b } do
    local step = value < 48 and 0 or math.max(1, math.floor((value - 35) / 40))
    cube, cube_gap = 6 * cube + step, cube_gap + (value - (step > 0 and 55 + 40 * step or 0)) ^ 2
    grey_gap = grey_gap + (value - 8 - 10 * grey) ^ 2
  end
  return grey_gap < cube_gap and 232 + grey or 16 + cube
end

---@param layer 38|48 the character, or what is behind it
local function paint(layer, pixel, is_exact)
  local r, g, b = level(pixel[1], 255), level(pixel[2], 255), level(pixel[3], 255)
  return is_exact and ("\27[%d;2;%d;%d;%dm"):format(layer, r, g, b) or ("\27[%d;5;%dm"):format(layer, indexed(r, g, b))
end

local function has_exact_colour()
  return os.getenv "COLORTERM" == "truecolor" or os.getenv "COLORTERM" == "24bit"
end

---Rows of pixels that fit the room, each the mean of the picture's that it covers.
local function shrink(picture)
  local columns, rows = room()
  local scale = math.min(columns / picture:size(2), 2 * rows / picture:size(1))
  for axis = 1, 2 do
    local size, indices = picture:size(axis), {}
    local count = math.max(1, math.floor(size * scale / (3 - axis) + 0.5)) * (3 - axis)
    for i = 1, count * FINENESS do
      indices[i] = math.floor((i - 0.5) * size / (count * FINENESS)) + 1
    end
    local shape = axis == 1 and { count, FINENESS, -1, 3 } or { -1, count, FINENESS, 3 }
    picture = picture:take(axis, indices):reshape(shape):mean(axis + 1)
  end
  return picture:totable()
end

local function lines_of(picture)
  local pixels, lines, is_coloured, is_exact = shrink(picture), {}, has_colour(), has_exact_colour()
  for y = 1, #pixels, 2 do
    local cells = {}
    for x, upper in ipairs(pixels[y]) do
      local lower = pixels[y + 1][x]
      local shade = level((upper[1] + 2 * upper[2] + upper[3] + lower[1] + 2 * lower[2] + lower[3]) / 8, #SHADES - 1)
        + 1
      cells[x] = is_coloured and paint(38, upper, is_exact) .. paint(48, lower, is_exact) .. "▀"
        or SHADES:sub(shade, shade)
    end
    lines[#lines + 1] = table.concat(cells) .. (is_coloured and RESET or "")
  end
  return lines
end

---@param picture neap.Tensor
function terminal.picture(picture)
  errors.check(picture:size() > 0, "neap.show: the picture is empty")
  print(table.concat(lines_of(picture), "\n"))
end

local function caption(look, note)
  local parts = { look.title ~= "" and look.title or nil }
  parts[#parts + 1] = look.bar.colours
    and ("%s to %s"):format(text.rounded(look.bar.low, 3), text.rounded(look.bar.high, 3))
  parts[#parts + 1] = note ~= "" and note or nil
  return table.concat(parts, ", ")
end

---Plays the frames in place, or draws the last where the cursor cannot be moved.
local function play(look, frames, note_of, fps)
  local up, due = "", host.clock()
  for i = has_colour() and 1 or #frames, #frames do
    local lines = lines_of(look.draw(frames[i], (i - 1) / #frames))
    lines[#lines + 1] = caption(look, note_of(frames[i])) .. (has_colour() and "\27[K" or "")
    host.sleep(math.max(0, due - host.clock()))
    io.stdout:write(up, table.concat(lines, "\n"), "\n")
    io.stdout:flush()
    up, due = ("\27[%dA"):format(#lines), host.clock() + 1 / fps
  end
end

---@param source any
---@param given table
function terminal.frames(source, given)
  local columns, rows = room()
  local size = math.max(16, FINENESS * math.max(columns, 2 * rows))
  render.plan(source, tree.merge({ size = size }, given), function(look, frames, note_of)
    play(look, frames, note_of, given.fps or render.OPTIONS.fps.default)
  end)
end

---@param path string
function terminal.file(path)
  errors.raise("neap.show: a terminal cannot show %s; show the run's folder or the dataset that it was made of", path)
end

-- The bit of each of a Braille character's dots, by row and column.
local DOTS = { { 1, 8 }, { 2, 16 }, { 4, 32 }, { 64, 128 } }

local function trace(cells, frame, series, index, columns)
  local last_x, last_y
  for i, value in ipairs(series.y) do
    local to_x, to_y = frame.x:place(series.x[i]) * (2 * columns - 1), (1 - frame.y:place(value)) * (4 * PLOT_ROWS - 1)
    last_x, last_y = last_x or to_x, last_y or to_y
    local steps = math.max(1, math.ceil(math.max(math.abs(to_x - last_x), math.abs(to_y - last_y))))
    for step = 1, steps do
      local x = math.floor(last_x + (to_x - last_x) * step / steps + 0.5)
      local y = math.floor(last_y + (to_y - last_y) * step / steps + 0.5)
      local at = math.floor(y / 4) * columns + math.floor(x / 2) + 1
      cells[at] = { dots = bit.bor(cells[at] and cells[at].dots or 0, DOTS[y % 4 + 1][x % 2 + 1]), series = index }
    end
    last_x, last_y = to_x, to_y
  end
end

local function in_colour(index, words)
  local r, g, b = plot.colour(index):match "#(%x%x)(%x%x)(%x%x)"
  local pixel = { tonumber(r, 16) / 255, tonumber(g, 16) / 255, tonumber(b, 16) / 255 }
  return has_colour() and paint(38, pixel, has_exact_colour()) .. words .. RESET or words
end

local function x_labels(frame, margin, columns)
  local line = ""
  for _, tick in ipairs(frame.x.ticks) do
    local start = margin + math.floor(frame.x:place(tick.value) * (columns - 1) - #tick.label / 2 + 1)
    line = start > #line and line .. (" "):rep(start - #line) .. tick.label or line
  end
  return line
end

---@param description neap.Plot
function terminal.plot(description)
  local given, all, frame = plot.read(description, 0, 0)
  local labels, margin, cells, keys = {}, 0, {}, {}
  for _, tick in ipairs(frame.y.ticks) do
    labels[level(1 - frame.y:place(tick.value), PLOT_ROWS - 1) + 1], margin = tick.label, math.max(margin, #tick.label)
  end
  local columns = math.max(8, math.min(room(), 100) - margin - 6)
  for i, series in ipairs(all) do
    trace(cells, frame, series, i, columns)
    keys[#keys + 1] = series.name and in_colour(i, "── " .. series.name)
    keys[#keys + 1] = series.omitted > 0 and ("(%d left out)"):format(series.omitted) or nil
  end
  local heading = given.title .. (given.title ~= "" and given.y_label ~= "" and ": " or "") .. given.y_label
  local lines = { heading ~= "" and heading or nil }
  for row = 1, PLOT_ROWS do
    local parts = { (" "):rep(margin - #(labels[row] or "")), labels[row] or "", labels[row] and " ┤" or " │" }
    for column = 1, columns do
      local cell = cells[(row - 1) * columns + column]
      local braille = cell and string.char(0xE2, 0xA0 + math.floor(cell.dots / 64), 0x80 + cell.dots % 64)
      parts[#parts + 1] = cell and in_colour(cell.series, braille) or " "
    end
    lines[#lines + 1] = table.concat(parts):gsub(" +$", "")
  end
  lines[#lines + 1] = (" "):rep(margin) .. " └" .. ("─"):rep(columns)
  lines[#lines + 1] = x_labels(frame, margin + 2, columns)
  table.insert(keys, 1, given.x_label ~= "" and given.x_label or "")
  local footing = table.concat(keys, "  ")
  lines[#lines + 1] = footing ~= "" and (" "):rep(margin) .. footing or nil
  print(table.concat(lines, "\n"))
end

return terminal
