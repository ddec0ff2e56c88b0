-- The table of commands, from which the help, the manual page and the shell's completion are all made.

local tree = require "neap.tree"

local commands = {}

-- Each module returns a neap.Command.
commands.MODULES = {
  convert = "neap.commands.convert",
  dataset = "neap.commands.dataset",
  devices = "neap.commands.devices",
  evaluate = "neap.commands.evaluate",
  help = "neap.commands.help",
  info = "neap.commands.info",
  kernel = "neap.commands.kernel",
  list = "neap.commands.list",
  new = "neap.commands.new",
  predict = "neap.commands.predict",
  render = "neap.commands.render",
  retime = "neap.commands.retime",
  sweep = "neap.commands.sweep",
  validate = "neap.commands.validate",
}

commands.SUMMARY = "a simulation workbench, scripted in Lua"

---Every way to call the program.
---@return { usage: string, summary: string, flags: neap.Flag[]? }[]
function commands.forms()
  local forms = {
    { usage = "neap", summary = "opens the REPL" },
    { usage = "neap -e CODE", summary = "runs a line of Lua" },
    (require "neap.commands.run"),
  }
  for _, name in ipairs(tree.keys(commands.MODULES)) do
    forms[#forms + 1] = require(commands.MODULES[name])
  end
  forms[#forms + 1] = { usage = "neap --version", summary = "prints the version" }
  return forms
end

return commands
