-- `neap convert`

local arguments = require "neap.arguments"
local disk = require "neap.disk"
local failure = require "neap.failure"
local sequence = require "neap.sequence"
local system = require "neap.native.system"
local text = require "neap.text"

---@param call neap.Call
local function main(call)
  local input, out = unpack(call.operands)
  local pattern = disk.extension(out) == ".vdb" and sequence.pattern(out)
    or failure.refuse("OUT must be a pattern such as smoke.####.vdb, but is '%s'", out)
  input = system.kind(input) == "folder" and input .. "/frames.h5" or input
  print(("%s: %s"):format(out, text.count(require("neap.export").vdb(input, pattern, call.flags), "frame")))
end

---@type neap.Command
return {
  usage = "neap convert IN OUT.####.vdb [--sequence N] [--half]",
  summary = "writes a 3D run or dataset as VDB files",
  operands = { "IN", "OUT" },
  flags = {
    { "--sequence", value = "N", help = "which of a dataset's (default 1)" },
    { "--half", help = "store values in half precision" },
    arguments.THREADS,
  },
  main = main,
}
