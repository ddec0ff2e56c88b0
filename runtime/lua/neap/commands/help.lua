-- `neap help NAME`

local failure = require "neap.failure"
local tree = require "neap.tree"

-- The modules that write whole documents, by their flags.
local DOCUMENTS = {
  completion = "neap.manuals.completion",
  definitions = "neap.reference.definitions",
  man = "neap.manuals.man",
  markdown = "neap.reference.markdown",
}

local function main(call)
  for _, flag in ipairs(tree.keys(DOCUMENTS)) do
    if call.flags[flag] then
      return print(require(DOCUMENTS[flag])())
    end
  end
  local help, name = require "neap.reference.help", call.operands[1]
  print(
    help.text(name or "neap") or failure.refuse("%s", (help.absence(name):gsub("help%(neap%)", "`neap help neap`")))
  )
end

---@type neap.Command
return {
  usage = "neap help (NAME | --definitions | --markdown | --man | --completion)",
  summary = "describes a name of the library, such as fluid, nn.linear or tensor:sum",
  operands = { "NAME" },
  least = 0,
  flags = {
    { "--definitions", help = "print LuaCATS definitions of the whole library, for an editor" },
    { "--markdown", help = "print the reference page" },
    { "--man", help = "print the manual page" },
    { "--completion", help = "print the script that completes commands in Bash" },
  },
  main = main,
}
