-- `neap dataset`

local arguments = require "neap.arguments"
local failure = require "neap.failure"
local farm = require "neap.commands.farm"
local layouts = require "neap.layout"
local output = require "neap.commands.output"
local progress = require "neap.progress"
local record = require "neap.record"
local script = require "neap.script"
local text = require "neap.text"

---@param call neap.Call
local function main(call)
  local name = call.operands[1]
  local scene = script.evaluate(script.find(name, failure.refuse))
  if script.kind(scene) ~= "scene" then
    failure.refuse("%s does not return a neap.scene, which a dataset is made from", name)
  end
  local plan = { out = call.flags.out, sequences = call.flags.sequences, resume = call.flags.resume }
  local inputs = { name }
  plan.float16, plan.compress = call.flags.float16, call.flags.compress
  plan.params, plan.vary = {}, {}
  for key, values in pairs(arguments.values(call, scene.params, "parse_list")) do
    if #values == 1 then
      plan.params[key] = values[1]
    else
      plan.vary[key] = values
    end
  end
  for key, param in pairs(scene.params) do
    for _, value in ipairs(plan.vary[key] or { plan.params[key] or param.default }) do
      inputs[#inputs + 1] = type(value) == "string" and param.type == "path" and value or nil
    end
  end
  local fault = record.fault(plan.vary, plan.sequences)
  if fault then
    failure.refuse("%s", fault)
  end
  farm.check_jobs(call)
  output.prepare(plan.out, inputs)
  local shard, written = farm.shard(call), nil
  local function announce(layout)
    local extent = ("%s of %s"):format(text.count(layout.sequences, "sequence"), text.count(layout.frames, "frame"))
    local size = text.bytes(layouts.bytes(layout)) .. (layout.compress and " before compression" or "")
    progress.say("%s: recording %s%s, %s", plan.out, shard and "a part of " or "", extent, size)
    farm.spread("dataset", call, plan.out .. ".slurm", plan.sequences)
  end
  local problem = failure.catch(function()
    written = record.perform(scene, plan, announce, shard)
  end)
  if problem then
    local is_interrupted = problem.status == failure.INTERRUPTED
    problem.message = problem.message .. (is_interrupted and "; the same command with --resume goes on" or "")
    error(problem)
  end
  print(written and require("neap.commands.info").headline(written) or "this shard has no sequence")
end

---@type neap.Command
return {
  usage = "neap dataset SCENE [key=value | key=a,b,c | key=1..5 ...] --sequences N --out FILE.h5",
  summary = "records many sequences of a scene, each with its own seed",
  operands = { "SCENE" },
  settings = true,
  flags = {
    { "--sequences", value = "N", required = true, help = "how many in all; they cycle through the listed values" },
    { "--out", value = "FILE.h5", required = true, help = "the dataset to write" },
    { "--float16", help = "store the fields in half precision" },
    { "--compress", help = "compress without loss, by gzip" },
    { "--resume", help = "keep the whole sequences that the same command left in it" },
    farm.SHARD,
    farm.SLURM,
    farm.JOBS,
    arguments.THREADS,
  },
  main = main,
}
