-- The command line.

local cli = {}

---@param arguments string[]
---@return integer status
function cli.main(arguments)
  if arguments[1] == "-e" then
    rawset(_G, "neap", require "neap")
    assert(load(arguments[2]))()
  else
    rawset(_G, "arg", { [0] = arguments[1], unpack(arguments, 2) })
    dofile(arguments[1])
  end
  return 0
end

return cli
