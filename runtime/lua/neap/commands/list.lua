-- `neap list`

local script = require "neap.script"
local text = require "neap.text"
local tree = require "neap.tree"

local function main()
  local sources, rows = script.bundled(), {}
  for i, name in ipairs(tree.keys(sources)) do
    rows[i] = { name, sources[name].path:find "^scenes/" and "scene" or "experiment", script.summary(sources[name]) }
  end
  print(text.columns(rows))
end

---@type neap.Command
return {
  usage = "neap list",
  summary = "shows the bundled scenes and experiments, which run by their bare names",
  operands = {},
  flags = {},
  main = main,
}
