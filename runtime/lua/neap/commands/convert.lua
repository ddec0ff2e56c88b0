-- `neap convert`

local arguments = require "neap.arguments"
local arrays = require "neap.data.arrays"
local disk = require "neap.disk"
local errors = require "neap.errors"
local failure = require "neap.failure"
local formats = require "neap.formats"
local progress = require "neap.progress"
local reading = require "neap.commands.reading"
local system = require "neap.native.system"
local text = require "neap.text"
local tree = require "neap.tree"

local BOUNDARIES = { wall = true, open = true, periodic = true }

local function read_range(word)
  local first, last = word:match "^(%d+)%.%.(%d+)$"
  first, last = tonumber(first or word:match "^%d+$"), tonumber(last or word:match "^%d+$")
  return first and first >= 1 and first <= last and last < 2 ^ 31 and { first, last }
end

local function read_split(word)
  local train, valid, test = word:match "^([%d.]+),([%d.]+),([%d.]+)$"
  local shares = { tonumber(train), tonumber(valid), tonumber(test) }
  return shares[1] and shares[2] and shares[3] and shares[1] > 0 and shares
end

local function read_boundary(word)
  local kinds = {}
  for kind in (word .. ","):gmatch "([^,]*)," do
    kinds[#kinds + 1] = BOUNDARIES[kind] and kind
    if not BOUNDARIES[kind] then
      return nil
    end
  end
  return kinds
end

-- Each with what reads its value, and whether only some formats have a use for it.
local FLAGS = {
  { "--sequences", value = "A..B", help = "one sequence or a range, counting from 1", read = read_range },
  { "--frames", value = "A..B", help = "one frame or a range, counting from 1", read = read_range },
  { "--float16", help = "to .h5 or .vdb: store fields in half the space", is_special = true },
  { "--compress", help = "to .h5: compress without loss, by gzip", is_special = true },
  { "--particles", help = "to .ply or .vtkhdf: a liquid's particles, not its surface or grid", is_special = true },
  { "--secondary", help = "the same for its spray, foam and bubbles", is_special = true },
  {
    "--split",
    value = "A,B,C",
    help = "to The Well: the shares of train, valid and test (default 80,10,10)",
    read = read_split,
    is_special = true,
  },
  {
    "--boundary",
    value = "KINDS",
    help = "to The Well: wall, open or periodic, for all axes or each (default open)",
    read = read_boundary,
    is_special = true,
  },
}

local function format_for(output, chosen)
  local names, extensions = formats.with("write", "export")
  local is_folder = system.kind(output) == "folder" or disk.extension(output) == ""
  local name = chosen or formats.of(output, "write", "export") or is_folder and "well"
  if not name then
    failure.refuse("OUT must end in %s, or be a folder for The Well, but is '%s'", extensions, output)
  elseif not arrays.inverse(names)[name] then
    failure.refuse("--to cannot be '%s' %s", name, errors.suggestion(name, names))
  end
  return name
end

local function read_options(call, name)
  local given, taken = reading.options(call), {}
  call.flags.sequences = call.flags.sequences or call.flags.sequence and text.exact(call.flags.sequence)
  for _, key in ipairs(formats.get(name).takes or {}) do
    taken[key] = true
  end
  for _, flag in ipairs(FLAGS) do
    local key = flag[1]:sub(3)
    local word = call.flags[key]
    given[key] = word and (not flag.read or flag.read(word))
    if word and not given[key] then
      failure.refuse("%s cannot be '%s' (%s)", flag[1], word, flag.help)
    elseif word and flag.is_special and not taken[key] then
      failure.refuse("%s is of no use for the format %s", flag[1], name)
    end
  end
  if call.flags.arrays and (next(given) or not formats.get(name).write) then
    local other = next(given) and "--" .. tree.keys(given)[1] or "the format " .. name
    failure.refuse("--arrays copies arrays as they are, so it does not go with %s", other)
  end
  return given
end

local function is_within(path, folder)
  return system.kind(path)
    and system.kind(folder)
    and system.real_path(path):find(system.real_path(folder) .. "/", 1, true) == 1
end

---Any file in a folder may be part of its dataset, except in a run's.
local function overwrites(input, output)
  local own = system.kind(input .. "/frames.h5") and input .. "/frames.h5" or input
  return system.same_file(own, output) or is_within(output, own) or is_within(own, output .. "/data")
end

---@param call neap.Call
local function main(call)
  local input, output = call.operands[1], call.operands[2]:gsub("(.)/+$", "%1")
  local name = format_for(output, call.flags.to or call.operands[2]:find "/$" and "well")
  local given = read_options(call, name)
  -- First, since a path such as new/../data.h5 leads nowhere until then.
  system.make_folder(disk.folder_of(output))
  if overwrites(input, output) then
    failure.refuse("OUT %s would overwrite the input", output)
  end
  local summary, notes = require("neap.data.convert").convert(input, output, name, given, call.flags.arrays)
  for _, words in ipairs(notes) do
    progress.say("%s", text.printable(words))
  end
  print(text.printable(("%s: %s"):format(output, summary)))
end

---@type neap.Command
return {
  usage = "neap convert IN OUT [--to FORMAT] [--frames A..B] [--axes AXES] ...",
  summary = "copies a dataset, or a file's arrays, into the format that OUT's name stands for",
  operands = { "IN", "OUT" },
  flags = reading.flags {
    { "--to", value = "FORMAT", help = "the format, if not by OUT's name; `--to well` with .hdf5 makes one file" },
    { "--arrays", help = "copy the arrays as they are, even if they make a dataset" },
    arguments.THREADS,
    { "--sequence", value = "N", help = "one sequence, as in neap render" },
    unpack(FLAGS),
  },
  main = main,
}
