-- A sweep's report.html: the best setting, results by parameter, the best curves, and a sortable table.

local csv = require "neap.csv"
local curves = require "neap.report.curves"
local disk = require "neap.disk"
local html = require "neap.report.html"
local metrics = require "neap.run.metrics"
local params = require "neap.params"
local report = require "neap.report.report"
local results = require "neap.sweep.results"
local system = require "neap.native.system"
local text = require "neap.text"
local tree = require "neap.tree"

local page = {}

local MOST_SETTINGS, MOST_RESPONSES, MOST_ROWS = 8, 8, 5000

local SORTING = [[
for (const heading of document.querySelectorAll("#trials th")) {
  heading.tabIndex = 0;
  heading.onkeydown = (event) => event.key === "Enter" && heading.click();
  heading.onclick = () => {
    const sign = heading.ariaSort === "ascending" ? -1 : 1, top = heading.parentNode;
    for (const other of top.cells) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
    const key = (row) => row.cells[heading.cellIndex].textContent;
    const order = (a, b) => (a === "") - (b === "") || sign * (isNaN(a - b) ? a.localeCompare(b) : a - b);
    top.after(...[...top.parentNode.rows].slice(1).sort((a, b) => order(key(a), key(b))));
  };
}
]]

---"lr=0.01 steps=300": the values that tell a setting from the others.
---@param group neap.Group
---@param varied string[]
---@return string
function page.label(group, varied)
  local words = {}
  for i, name in ipairs(varied) do
    words[i] = name .. "=" .. params.format(group.trials[1].p[name])
  end
  return #words > 0 and table.concat(words, " ") or "the one setting"
end

---The curves that a trial logged.
---@param trial { path: string, results: table? }
---@return neap.Plot[]
function page.plots_of(trial)
  local path = trial.path .. "/metrics.csv"
  local columns, rows = csv.numbers(trial.results and system.kind(path) and disk.read(path) or "")
  return curves.of(metrics.from_rows(columns, rows))
end

---The mean of the seeds' curves and their range, as far as all of them go.
---@param all neap.Series[]
---@param name string
---@return neap.Series
function page.summarise(all, name)
  local series, count = { name = name, x = {}, y = {}, low = {}, high = {} }, math.huge
  for _, one in ipairs(all) do
    count = math.min(count, #one.y)
  end
  for i = 1, count do
    local sum, low, high = 0, math.huge, -math.huge
    for _, one in ipairs(all) do
      sum, low, high = sum + one.y[i], math.min(low, one.y[i]), math.max(high, one.y[i])
    end
    series.x[i], series.y[i], series.low[i], series.high[i] = all[1].x[i], sum / #all, low, high
  end
  return series
end

---The best few, each setting at one budget only.
---@param ranked neap.Group[]
---@return neap.Group[]
local function leaders(ranked)
  local groups, seen = {}, {}
  for _, group in ipairs(ranked) do
    if #groups < MOST_SETTINGS and not seen[group.setting] then
      groups[#groups + 1], seen[group.setting] = group, true
    end
  end
  return groups
end

---@param groups neap.Group[]
---@param varied string[]
---@return neap.Plot[]
local function overlay(groups, varied)
  local plots, by_title = {}, {}
  for _, group in ipairs(groups) do
    local seeds = {}
    for _, trial in ipairs(group.trials) do
      for _, plot in ipairs(page.plots_of(trial)) do
        if not by_title[plot.title] then
          by_title[plot.title] = tree.merge(plot, { series = {} })
          plots[#plots + 1] = by_title[plot.title]
        end
        seeds[plot.title] = seeds[plot.title] or {}
        table.insert(seeds[plot.title], plot.series[#plot.series])
      end
    end
    for title, all in pairs(seeds) do
      table.insert(by_title[title].series, page.summarise(all, page.label(group, varied)))
    end
  end
  return plots
end

---The mean of a result over a setting's seeds, and its range, as a curve of one point. Nil unless both are numbers.
---@param group neap.Group
---@return neap.Series?
local function point_of(group, param, result)
  local x, seeds = group.trials[1].p[param], {}
  for _, trial in ipairs(group.trials) do
    local y = (trial.results or {})[result]
    seeds[#seeds + 1] = type(y) == "number" and { x = { x }, y = { y } } or nil
  end
  return #seeds > 0 and type(x) == "number" and math.abs(x) < math.huge and page.summarise(seeds, "") or nil
end

---A result against a parameter, with a line for each of the best settings of the others. Nil if no line has two points.
---@param ranked neap.Group[]
---@param varied string[]
---@param param string
---@param result string
---@return neap.Plot?
local function response(ranked, varied, param, result)
  local others, labels, lines = {}, {}, {}
  for _, name in ipairs(varied) do
    others[#others + 1] = name ~= param and name or nil
  end
  for _, group in ipairs(ranked) do
    local label = page.label(group, others)
    if not lines[label] then
      labels[#labels + 1], lines[label] = label, {}
    end
    lines[label][#lines[label] + 1] = point_of(group, param, result)
  end
  local plot = { title = ("%s by %s"):format(result, param), x_label = param, series = {} }
  for _, label in ipairs(labels) do
    local points, series = lines[label], { name = #others > 0 and label or nil, x = {}, y = {}, low = {}, high = {} }
    table.sort(points, function(a, b)
      return a.x[1] < b.x[1]
    end)
    for i, point in ipairs(points) do
      series.x[i], series.y[i], series.low[i], series.high[i] = point.x[1], point.y[1], point.low[1], point.high[1]
    end
    plot.series[#plot.series + 1] = #points > 1 and #plot.series < MOST_SETTINGS and series or nil
  end
  return #plot.series > 0 and plot or nil
end

---The goal against each parameter, and the other results too if there are only a few.
---@param ranked neap.Group[]
---@param varied string[]
---@param goal neap.Goal
---@return neap.Plot[]
local function responses(ranked, varied, goal)
  local names, plots = { goal.name }, {}
  for _, name in ipairs(results.measures(ranked[1].trials)) do
    names[#names + 1] = name ~= goal.name and name or nil
  end
  for _, name in ipairs(#names * #varied <= MOST_RESPONSES and names or { goal.name }) do
    for _, param in ipairs(varied) do
      plots[#plots + 1] = #plots < MOST_RESPONSES and response(ranked, varied, param, name) or nil
    end
  end
  return plots
end

---@param best neap.Group
---@param varied string[]
---@param goal neap.Goal
---@return string
local function best_section(best, varied, goal)
  local links = {}
  for i, trial in ipairs(best.trials) do
    links[i] = html.format('<a href="%s/report.html">seed %s</a>', trial.name, params.format(trial.p.seed))
  end
  local mean = #best.trials > 1 and "mean " or ""
  local words = html.format(
    "<p><b>%s</b> has the %s %s%s, %s. Reports: ",
    page.label(best, varied),
    goal.sign > 0 and "lowest" or "highest",
    mean,
    goal.name,
    text.rounded(best.score)
  )
  return report.section("Best", words .. table.concat(links, ", ") .. "</p>")
end

---Leaves out the parameters that are the same in every trial.
---@param columns string[]
---@param rows table<string, any>[]
---@return string
local function trials_section(columns, rows)
  local header, cells, is_past_params = {}, {}, false
  for _, name in ipairs(columns) do
    local differs = false
    for _, row in ipairs(rows) do
      differs = differs or row[name] ~= rows[1][name]
    end
    is_past_params = is_past_params or name == "status"
    header[#header + 1] = (differs or is_past_params and rows[1][name] ~= nil) and name or nil
  end
  for i = 1, math.min(#rows, MOST_ROWS) do
    cells[i] = {}
    for column, name in ipairs(header) do
      cells[i][column] = rows[i][name] == nil and "" or rows[i][name]
    end
  end
  local note = ("Click a heading to sort. results.csv has every parameter%s."):format(
    #rows > MOST_ROWS and " and trial" or ""
  )
  return report.section(
    "Trials",
    '<div id="trials">' .. report.table(header, cells) .. '</div><p class="faint">' .. note .. "</p>"
  )
end

---@param source neap.Source
---@param found { ranked: neap.Group[], varied: string[], goal: neap.Goal?, columns: string[], rows: table[] }
---@return string html
function page.draw(source, found)
  local best, goal = found.ranked[1], found.goal
  local shown = leaders(found.ranked)
  local note = "The best %s. A line is the mean over seeds, and its band their range."
  local body = (goal and best.score and best_section(best, found.varied, goal) or "")
    .. report.curves(goal and responses(found.ranked, found.varied, goal) or {}, nil, "Results")
    .. report.curves(overlay(shown, found.varied), note:format(text.count(#shown, "setting")))
    .. trials_section(found.columns, found.rows)
  return report.document("Sweep of " .. source.name, source, body, SORTING)
end

return page
