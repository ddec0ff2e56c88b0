-- `neap predict`

local arguments = require "neap.arguments"
local output = require "neap.commands.output"

---@type neap.Command
return {
  usage = "neap predict MODEL DATA --out FILE.h5 [--context N]",
  summary = "rolls a model out from each sequence's first frames and actions",
  operands = { "MODEL", "DATA" },
  flags = {
    { "--out", value = "FILE.h5", required = true, help = "the dataset to write, of the same shape as DATA" },
    { "--context", value = "N", help = "how many frames of each sequence the model sees (default 1)" },
    arguments.THREADS,
  },
  main = function(call)
    local model, data = unpack(call.operands)
    output.prepare(call.flags.out, call.operands)
    require("neap.predict").predict(model, data, call.flags.out, { context = call.flags.context or 1 })
    print(require("neap.commands.info").headline(call.flags.out))
  end,
}
