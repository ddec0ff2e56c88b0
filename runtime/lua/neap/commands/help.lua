-- `neap help NAME`

local failure = require "neap.failure"

local function main(call)
  local help, name = require "neap.reference.help", call.operands[1]
  if call.flags.definitions then
    print(require "neap.reference.definitions"())
  elseif call.flags.markdown then
    print(require "neap.reference.markdown"())
  else
    print(
      help.text(name or "neap") or failure.refuse("%s", (help.absence(name):gsub("help%(neap%)", "`neap help neap`")))
    )
  end
end

---@type neap.Command
return {
  usage = "neap help (NAME | --definitions | --markdown)",
  summary = "describes a name of the library, such as fluid, nn.linear or tensor:sum",
  operands = { "NAME" },
  least = 0,
  flags = {
    { "--definitions", help = "print LuaCATS definitions of the whole library, for an editor" },
    { "--markdown", help = "print the reference page" },
  },
  main = main,
}
