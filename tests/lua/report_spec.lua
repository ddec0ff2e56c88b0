local axis = require "neap.report.axis"
local neap = require "neap"
local plot = require "neap.report.plot"
local render = require "neap.native.render"
local report = require "neap.report.report"
local support = require "support"

local function labels(fitted)
  local words = {}
  for i, tick in ipairs(fitted.ticks) do
    words[i] = tick.label
  end
  return table.concat(words, " ")
end

describe("a plot", function()
  it("marks round numbers", function()
    assert.equal("0 0.2 0.4 0.6 0.8 1", labels(axis.fit(0, 1, false, 0)))
    assert.equal("-20000 0 20000 40000", labels(axis.fit(-30000, 55000, false, 0)))
    assert.equal("1e-5 0.0001 0.001 0.01 0.1 1", labels(axis.fit(0.9e-5, 2, true, 0)))
    assert.near(0.5, axis.fit(1, 100, true, 0):place(10), 1e-12)
  end)

  it("has a few different labels on any range", function()
    neap.seed(1)
    for trial = 1, 2000 do
      local log = trial % 2 == 0
      local low = (log and 1 or math.random(-1, 1)) * 10 ^ (math.random() * 600 - 300)
      local high = low + math.abs(low) * math.random(0, 1) * 10 ^ (math.random() * 22 - 16)
      local fitted, seen = axis.fit(low, high, log, 0.04), {}
      assert(#fitted.ticks >= 2 and #fitted.ticks <= 12, labels(fitted))
      for _, tick in ipairs(fitted.ticks) do
        assert(not seen[tick.label] and math.abs(fitted:place(tick.value) - 0.5) < 0.501, labels(fitted))
        seen[tick.label] = true
      end
    end
  end)

  it("thins a long series, and keeps its spike", function()
    local y = neap.zeros { 100000 }
    y[54321] = 1
    local drawing = plot.draw({ series = { { y = y } } }, 400, 250)
    local heights = {}
    for height in drawing:match('points="(.-)"'):gmatch ",(%S+)" do
      heights[height] = true
    end
    assert.equal(2, #require("neap.tree").keys(heights))
    assert.is_true(#drawing < 10000)
  end)

  it("says what it leaves out", function()
    local drawing = plot.draw({ log = true, series = { { y = { 1, 0, 0 / 0, 10 } }, { y = {} } } }, 400, 250)
    support.contains(drawing, "above 0: 2)")
    assert.falsy(drawing:find "nan")
  end)
end)

describe("a report", function()
  it("encodes pictures as RFC 4648 does", function()
    for bytes, digits in pairs { [""] = "", f = "Zg==", fo = "Zm8=", foobar = "Zm9vYmFy", ["\251\255\0"] = "+/8A" } do
      assert.equal(digits, render.base64(bytes))
    end
  end)

  it("names what is wrong with a section", function()
    local page, frames = report.new(support.folder()), neap.ones { 2, 3, 4 }
    support.raises("'x' has 1 numbers, but 'y' has 2", page.plot, page, { series = { { x = { 1 }, y = { 1, 2 } } } })
    support.raises("did you mean 'x_label'", page.plot, page, { xlabel = "x", series = {} })
    support.raises("row 1 has 1 cells", page.table, page, "", { "a", "b" }, { { 1 } })
    support.raises("must be [frame, (z,) y, x]", page.movie, page, { panels = { { frames = frames[1] } } })
    local uneven = { { frames = frames }, { frames = frames:slice(1, 1, 1) } }
    support.raises("panel 2 has 1 frames", page.movie, page, { panels = uneven })
    support.raises("must end in .png", page.movie, page, { file = "params.json", panels = { { frames = frames } } })
  end)
end)
