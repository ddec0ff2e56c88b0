-- report.html: one page that needs no other file. Only a sweep's runs a script, to sort its table.

local disk = require "neap.disk"
local errors = require "neap.errors"
local host = require "neap.native.host"
local html = require "neap.report.html"
local movie = require "neap.report.movie"
local options = require "neap.options"
local params = require "neap.params"
local plot = require "neap.report.plot"
local render = require "neap.native.render"
local script = require "neap.script"
local tensor = require "neap.native.tensor"
local text = require "neap.text"
local tree = require "neap.tree"

local report = {}

local MAX_LISTED, MAX_CURVES = 12, 48

---The sections that a script adds, in order.
---@class neap.Report
---@field package _folder string
---@field package _sections string[]
---@field package _files table<string, boolean>
local Report = { __name = "report" }
Report.__index = Report

---@param folder string
---@return neap.Report
function report.new(folder)
  return setmetatable({ _folder = folder, _sections = {}, _files = {} }, Report)
end

local function section(title, body)
  return "<section>" .. (title == "" and "" or html.format("<h2>%s</h2>", title)) .. body .. "</section>\n"
end

---Adds plain text, in which an empty line starts a paragraph.
---@param title string
---@param words string
function Report:text(title, words)
  local who = options.expect_self("report:text", self, Report)
  local body = html.escape(options.expect(who, "the text", words, "string")):gsub("\n%s*\n", "</p><p>")
  table.insert(self._sections, section(options.expect(who, "the title", title, "string"), "<p>" .. body .. "</p>"))
end

local function table_row(tag, cells, is_numeric)
  local parts = {}
  for i, value in ipairs(cells) do
    value = tensor.is_tensor(value) and value:size() == 1 and value:item() or value
    local words = type(value) == "number" and text.rounded(value, 4) or tostring(value)
    parts[i] = ("<%s%s>%s</%s>"):format(tag, is_numeric[i] and ' class="number"' or "", html.escape(words), tag)
  end
  return "<tr>" .. table.concat(parts) .. "</tr>"
end

local function table_of(header, rows)
  local is_numeric = {}
  for _, row in ipairs(rows) do
    for i, value in ipairs(row) do
      is_numeric[i] = is_numeric[i] or type(value) == "number" or tensor.is_tensor(value)
    end
  end
  local lines = { #header > 0 and table_row("th", header, is_numeric) or "" }
  for i, row in ipairs(rows) do
    lines[i + 1] = table_row("td", row, is_numeric)
  end
  return '<div class="scroll"><table>' .. table.concat(lines, "\n") .. "</table></div>"
end

---Adds a table.
---@param title string
---@param header string[]
---@param rows any[][]
function Report:table(title, header, rows)
  local who = options.expect_self("report:table", self, Report)
  options.expect(who, "the title", title, "string")
  local width = #options.expect(who, "the header", header, "table")
  for i, row in ipairs(options.expect(who, "the rows", rows, "table")) do
    options.expect(who, "row " .. i, row, "table")
    errors.check(width == 0 or #row == width, "%s: row %d has %d cells, but the header has %d", who, i, #row, width)
  end
  table.insert(self._sections, section(title, table_of(header, rows)))
end

---Adds a plot of curves.
---@param description neap.Plot
function Report:plot(description)
  options.expect_self("report:plot", self, Report)
  local drawing = plot.draw(description, 880, 360)
  table.insert(self._sections, section(description.title or "", drawing))
end

local MOVIE = {
  panels = { "table", required = true },
  title = { "string", default = "" },
  caption = { "string", default = "" },
  file = { "string" },
  stride = { "count", default = 1 },
}

---Adds an animation, and writes it to the run's folder too: as movie.png, then movie-2.png, unless `file` names it.
---`stride` says how many frames apart the given ones are, for their labels.
---@param description { panels: neap.Panel[], title: string?, caption: string?, file: string?, stride: integer? }
function Report:movie(description)
  local who = options.expect_self("report:movie", self, Report)
  local given, count = options.read(who, description, MOVIE), #tree.keys(self._files)
  local name = given.file or self._files["movie.png"] and ("movie-%d.png"):format(count + 1) or "movie.png"
  errors.check(disk.extension(name) == ".png", "%s: 'file' must end in .png, but is '%s'", who, name)
  local path = self._folder .. "/" .. name
  movie.write(path, given.panels, given.stride)
  self:image { file = name, title = given.title, caption = given.caption }
end

local IMAGE = { file = { "string", required = true }, title = MOVIE.title, caption = MOVIE.caption }

---Adds a PNG file that is in the run's folder, such as one from `neap.render`.
---@param description { file: string, title: string?, caption: string? }
function Report:image(description)
  local who = options.expect_self("report:image", self, Report)
  local given = options.read(who, description, IMAGE)
  local bytes = disk.read(self._folder .. "/" .. given.file)
  errors.check(bytes:find "^\137PNG", "%s: %s is not a PNG file", who, given.file)
  self._files[given.file] = true
  local image = html.format('<img alt="%s" src="data:image/png;base64,', given.file) .. render.base64(bytes) .. '">'
  local caption = given.caption == "" and "" or html.format("<figcaption>%s</figcaption>", given.caption)
  table.insert(self._sections, section(given.title, "<figure>" .. image .. caption .. "</figure>"))
end

local function result_text(value)
  if type(value) ~= "table" then
    return type(value) == "number" and text.rounded(value) or tostring(value)
  end
  local parts = {}
  for i = 1, math.min(#value, MAX_LISTED) do
    parts[i] = result_text(value[i])
  end
  parts[#parts + 1] = #value > MAX_LISTED and ("... (%d in all)"):format(#value) or nil
  return "[" .. table.concat(parts, ", ") .. "]"
end

local function add_result_rows(rows, group, prefix)
  for _, key in ipairs(tree.keys(group)) do
    local value = group[key]
    if type(value) == "table" and (#value == 0 or type(value[1]) == "table" and #value[1] == 0) then
      add_result_rows(rows, value, prefix .. key .. ".")
    else
      rows[#rows + 1] = { prefix .. key, result_text(value) }
    end
  end
  return rows
end

---Results as pairs of a name, such as "error.mean", and a value in words.
---@param result table
---@return string[][]
function report.result_rows(result)
  return add_result_rows({}, result, "")
end

report.section, report.table = section, table_of

---@param plots neap.Plot[]
---@param note string?
---@param title string?
---@return string html
function report.curves(plots, note, title)
  local figures = {}
  for i = 1, math.min(#plots, MAX_CURVES) do
    figures[i] = html.format("<figure><h3>%s</h3>", plots[i].title) .. plot.draw(plots[i], 428, 250) .. "</figure>"
  end
  local rest = #plots > MAX_CURVES and ("<p>%d more are in metrics.csv.</p>"):format(#plots - MAX_CURVES) or ""
  local body = '<div class="curves">' .. table.concat(figures, "\n") .. "</div>" .. rest
  body = body .. (note and html.format('<p class="faint">%s</p>', note) or "")
  return #plots > 0 and section(title or "Curves", body) or ""
end

local function params_section(declared, p)
  local rows = {}
  for i, name in ipairs(tree.keys(declared)) do
    rows[i] = { name, p[name] == nil and "" or params.format(p[name]), declared[name].help or "" }
  end
  return section("Parameters", table_of({}, rows))
end

local HEAD = [[
<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'%s">
<title>%s</title>
]]

---@param title string
---@param source neap.Source
---@param body string html
---@param code string? JavaScript of our own
---@return string html
function report.document(title, source, body, code)
  return table.concat {
    HEAD:format(code and "; script-src 'unsafe-inline'" or "", html.escape(title)),
    "<style>\n" .. require "neap.report.style" .. "</style>\n",
    html.format('<h1>%s</h1>\n<p class="faint">%s</p>\n', title, script.summary(source)),
    body,
    code and "<script>\n" .. code .. "</script>\n" or "",
    html.format("<footer>Neap %s, %s</footer>\n</html>\n", host.version, os.date "%Y-%m-%d %H:%M"),
  }
end

---@param self neap.Report
---@param about { script: neap.Script, p: table, result: table, metrics: neap.Metrics }
---@return string html
function report.page(self, about)
  local source, results = assert(about.script.source), report.result_rows(about.result)
  local body = table.concat(self._sections)
    .. report.curves(require("neap.report.curves").of(about.metrics))
    .. (#results > 0 and section("Results", table_of({}, results)) or "")
    .. params_section(about.script.params, about.p)
  return report.document(source.name, source, body)
end

return report
