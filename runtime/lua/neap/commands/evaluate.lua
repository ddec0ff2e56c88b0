-- `neap evaluate`

local arguments = require "neap.arguments"
local disk = require "neap.disk"
local output = require "neap.commands.output"
local text = require "neap.text"

---Every figure, by array and guess, with those that have a value at each frame as lists.
---@param evaluation neap.Evaluation
local function record_of(evaluation)
  local fields = {}
  for guess, by_name in pairs(evaluation.scores) do
    for name, score in pairs(by_name) do
      local figures = evaluation:figures(guess, name) --[[@as table]]
      figures.spectrum, figures.seconds_per_step, figures.by_frame = score:spectrum(), evaluation.seconds[guess], {}
      for frame = evaluation.first, evaluation.frames do
        local row = { frame = frame }
        for _, measure in ipairs { "error", "vrmse", "correlation", "energy" } do
          row[measure] = score:get(measure, frame, frame)
        end
        table.insert(figures.by_frame, row)
      end
      fields[name] = fields[name] or {}
      fields[name][guess] = figures
    end
  end
  return { format_version = disk.FORMAT_VERSION, sequences = evaluation.sequences, fields = fields }
end

---@param call neap.Call
local function main(call)
  local evaluations, flags = require "neap.world_model.evaluation", call.flags
  if flags.out then
    output.prepare(flags.out, call.operands, { ".json" })
  end
  local model = require("neap.world_model.model").load(call.operands[1], { scene = flags.scene })
  local data = require("neap.dataset").open(call.operands[2])
  local evaluation = evaluations.evaluate(model, data, { context = flags.context, scene = flags.scene, timed = true })
  local count = text.count(#evaluation.sequences, "unseen sequence")
  print(("%s: %s, frames %d to %d"):format(tostring(model), count, evaluation.first, evaluation.frames))
  for _, part in ipairs(model.schema.parts) do
    local header, rows = evaluations.table(evaluation, part.name)
    for _, row in ipairs(rows) do
      for i, cell in ipairs(row) do
        row[i] = type(cell) == "number" and (cell % 1 == 0 and text.exact(cell) or ("%.3g"):format(cell)) or cell
      end
    end
    print("\n" .. text.columns { { text.printable(header[1]), unpack(header, 2) }, unpack(rows) })
  end
  if flags.out then
    disk.write(flags.out, require("neap.json").pretty(record_of(evaluation), "the evaluation"))
  end
end

---@type neap.Command
return {
  usage = "neap evaluate MODEL DATA [--context N] [--scene SCENE] [--out FILE.json]",
  summary = "scores a model's rollouts of unseen sequences, beside simpler guesses and the solver",
  operands = { "MODEL", "DATA" },
  flags = {
    { "--context", value = "N", help = "how many frames of each sequence the model sees (default 1)" },
    { "--scene", value = "SCENE", help = "the scene that made DATA, if it is not a bundled one" },
    { "--out", value = "FILE.json", help = "also writes every figure, frame by frame, and the spectra" },
    arguments.THREADS,
  },
  main = main,
}
