-- Every bundled script runs in some test. tests/outside/interactive runs whatever is in notebooks/.
local Workspace = require "workspace"
local params = require "neap.params"
local script = require "neap.script"
local support = require "support"
local tree = require "neap.tree"

local FEWEST_CELLS = 12

-- The coarsest grid of the same proportions.
local function coarsened(cells)
  for divisor = math.floor(math.min(unpack(cells)) / FEWEST_CELLS), 1, -1 do
    local fewer, is_whole = {}, true
    for axis, count in ipairs(cells) do
      fewer[axis], is_whole = count / divisor, is_whole and count % divisor == 0
    end
    if is_whole then
      return fewer
    end
  end
  return cells
end

describe("the bundled script", function()
  local space, sources = Workspace.new(), script.bundled()
  local _, specs = support.shell "grep -hv '^ *--' tests/lua/*_spec.lua"

  for _, name in ipairs(tree.keys(sources)) do
    local definition = script.evaluate(sources[name])
    local cells = definition.kind == "scene" and definition.params.cells
    if cells and cells.type == "vector" and cells.default then
      it(name .. " runs on a coarse grid", function()
        space:run(("neap %s cells=%s frames=3 --out %s"):format(name, params.format(coarsened(cells.default)), name))
        assert.equal(2, space:json(name .. "/result.json").frame)
      end)
    else
      -- Only its own spec knows what makes it small.
      it(name .. " is run by a spec", function()
        local is_run = specs:find("neap " .. name .. "%f[^%w_]") or specs:find('"' .. name .. '[ "]')
        assert(is_run, ("no spec runs `neap %s`, or has the name in quotes"):format(name))
      end)
    end
  end
end)
