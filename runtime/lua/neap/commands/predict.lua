-- `neap predict`

local arguments = require "neap.arguments"
local output = require "neap.commands.output"

---@type neap.Command
return {
  usage = "neap predict MODEL DATA --out FILE.h5 [--context N] [--scene SCENE]",
  summary = "rolls a model out from each sequence's first frames and actions",
  operands = { "MODEL", "DATA" },
  flags = {
    { "--out", value = "FILE.h5", required = true, help = "the dataset to write, of the same shape as DATA" },
    { "--context", value = "N", help = "how many frames of each sequence the model sees (default 1)" },
    { "--scene", value = "SCENE", help = "that of a model which holds a solver, if it is not a bundled one" },
    arguments.THREADS,
  },
  main = function(call)
    local model, data = unpack(call.operands)
    output.prepare(call.flags.out, call.operands)
    require("neap.predict").predict(
      model,
      data,
      call.flags.out,
      { context = call.flags.context or 1, scene = call.flags.scene }
    )
    print(require("neap.commands.info").headline(call.flags.out))
  end,
}
