-- `neap retime`

local arguments = require "neap.arguments"
local disk = require "neap.disk"
local errors = require "neap.errors"
local failure = require "neap.failure"
local farm = require "neap.commands.farm"
local options = require "neap.options"
local text = require "neap.text"

local FLAGS = {
  { "--speed", value = "S", help = "input frames for each output frame: 0.25 or 1/4 is four times as slow" },
  { "--fps", value = "FROM:TO", help = "the same seconds at another frame rate" },
  { "--curve", value = "FILE", help = "rows of output,input frames; or a .lua file that returns a function" },
  { "--freeze", value = "FRAME", help = "show one input time, whole or not, on every frame" },
  { "--reverse", help = "play the input from its end" },
  { "--hold", help = "beyond the input's ends, keep its first and last frames" },
  { "--cycle", help = "beyond the input's ends, start it again" },
  { "--frames", value = "A..B", help = "only these output frames" },
  farm.SHARD,
  farm.SLURM,
  farm.JOBS,
  { "--method", value = "NAME", help = "flow (the default), paper, advect, blend or nearest" },
  { "--velocity", value = "NAME", help = "the velocity's grid, or none to go by the smoke alone" },
  { "--velocity-scale", value = "S", help = "world units moved in an input frame at a speed of 1, such as 1/24" },
  { "--diffusion", value = "X", help = "for the paper's method, from 0 to 1 (default 0.2)" },
  { "--filter", value = "NAME", help = "for the paper's method: median (the default) or mean" },
  { "--true-transforms", help = "for Blender's adaptive domain, write where the voxels really lie" },
  { "--check", help = "leave input frames out, rebuild them, and report each method's error, with pictures" },
  { "--keep", value = "N", help = "for --check, keep every Nth frame (default 2, and then 4)" },
  arguments.ALWAYS_RESUMES,
  arguments.THREADS,
}

local function number_of(word)
  local above, below = word:match "^([^/]+)/([^/]+)$"
  local value = above and (tonumber(above) or math.huge) / (tonumber(below) or 0) or tonumber(word)
  return not options.mismatch(value, "number") and value or nil
end

local function pair_of(separator, can_be_one)
  return function(word)
    local first, second = word:match("^(.-)" .. separator .. "(.*)$")
    local pair = { number_of(first or word), number_of(second or can_be_one and word or "") }
    return pair[1] and pair[2] and pair
  end
end

local PARSERS = {
  speed = { number_of, "a number, such as 0.25 or 1/4" },
  freeze = { number_of, "an input frame, such as 12 or 12.5" },
  velocity_scale = { number_of, "a number, such as 0.5 or 1/24" },
  diffusion = { number_of, "a number" },
  fps = { pair_of ":", "two rates, such as 24:60" },
  frames = { pair_of("%.%.", true), "a range, such as 1..100" },
}

local function option_of(flag, word, name, rule)
  local parser, value = PARSERS[name], word
  if parser then
    value = parser[1](word) or failure.refuse("%s must be %s, but is '%s'", flag, parser[2], word)
  end
  local expected = options.mismatch(value, rule[1] or "any")
  if expected then
    failure.refuse("%s must be %s, but is '%s'", flag, expected, word)
  elseif rule.choices and not pcall(options.choose, "", "", value, rule.choices) then
    failure.refuse("%s cannot be '%s' %s", flag, word, errors.suggestion(word, rule.choices))
  end
  return value
end

---@param call neap.Call
local function main(call)
  local retime, o = require "neap.retime", {}
  for _, flag in ipairs(FLAGS) do
    local name, word = flag[1]:sub(3):gsub("-", "_"), call.flags[flag[1]:sub(3)]
    local rule = retime.OPTIONS[name]
    o[name] = rule and flag ~= farm.SHARD and (word and option_of(flag[1], word, name, rule) or rule.default)
  end
  o.shard = farm.shard(call)
  local input, out = unpack(call.operands)
  if call.flags.slurm and (call.flags.check or not out) then
    failure.refuse "--slurm needs OUT, and cannot go with --check"
  end
  if call.flags.slurm and not require("neap.sequence").pattern(out) then
    failure.refuse "--slurm is for VDB sequences, and needs a pattern as OUT, such as slow/smoke.####.vdb"
  end
  farm.check_jobs(call)
  local function refuse(format, ...)
    -- The library names its options in quotes.
    failure.refuse(format:gsub("'([%l_]+)'", "--%1"), ...)
  end
  local result = retime.perform(input, out, o, refuse, function(frames)
    farm.spread("retime", call, disk.folder_of(out) .. "/slurm", frames)
  end)
  if result.written then
    local skipped = result.skipped > 0 and (", %d already finished"):format(result.skipped) or ""
    print(("%s: %s written%s"):format(out, text.count(result.written, "frame"), skipped))
  end
  if result.check then
    print(result.check.text)
  end
end

---@type neap.Command
return {
  usage = "neap retime IN OUT (--speed S | --fps FROM:TO | --curve FILE | --check) [--frames A..B] [--shard I/N] ...",
  summary = "slows down or speeds up a cache of smoke, fire or particles, such as smoke.####.vdb, or a run's frames.h5",
  operands = { "IN", "OUT" },
  least = 1,
  flags = FLAGS,
  main = main,
}
