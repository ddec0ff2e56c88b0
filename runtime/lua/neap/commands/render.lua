-- `neap render`

local arguments = require "neap.arguments"
local failure = require "neap.failure"
local params = require "neap.params"
local render = require "neap.render"
local text = require "neap.text"
local tree = require "neap.tree"

local VALUES = { string = "NAME", integer = "N", number = "X", vector = "A,B" }

---@type neap.Flag[]
local flags = {}
for _, name in ipairs(tree.keys(render.OPTIONS)) do
  local option = render.OPTIONS[name]
  if option.type == "boolean" then
    flags[#flags + 1] = { "--" .. name, help = option.help }
    flags[#flags + 1] = { "--no-" .. name, help = "the opposite" }
  elseif name ~= "out" then
    local default = option.default and (" (default %s)"):format((params.format(option.default):gsub("x", ",")))
    local value = name == "frames" and "A..B" or VALUES[option.type]
    flags[#flags + 1] = { "--" .. name, value = value, help = option.help .. (default or "") }
  end
end
flags[#flags + 1] = arguments.THREADS

local function read_value(name, word)
  local option = render.OPTIONS[name]
  if type(word) ~= "string" then
    return word
  elseif option.type ~= "vector" then
    return option:parse(word)
  end
  local vector = option:parse((word:gsub("%.%.", "x"):gsub(",", "x")))
  if not vector then
    return nil, ("must be numbers, as in %s, but is '%s'"):format(name == "frames" and "1..50" or "0,1", word)
  end
  return name == "frames" and #vector == 1 and { vector[1], vector[1] } or vector
end

---@param call neap.Call
local function main(call)
  local source, out = unpack(call.operands)
  if not render.writes(out) then
    failure.refuse("OUT must end in .png or .mp4, but is '%s'", out)
  end
  local given = { out = out } ---@type table<string, any>
  for _, name in ipairs(tree.keys(render.OPTIONS)) do
    if call.flags["no-" .. name] then
      given[name] = false
    elseif call.flags[name] then
      local value, fault = read_value(name, call.flags[name])
      fault = fault or render.fault(name, value)
      given[name] = fault and failure.refuse("--%s %s", name, fault) or value
    end
  end
  local picture, count = render.render(source, given)
  print(("%s: %s of %dx%d"):format(out, text.count(count, "frame"), picture:size(2), picture:size(1)))
end

---@type neap.Command
return {
  usage = "neap render IN OUT.png|OUT.mp4 [--field NAME] [--frames A..B] [--size N] ...",
  summary = "draws a dataset, a run or VDB files: an animation, one frame, or a file a frame if OUT has #### in it",
  operands = { "IN", "OUT" },
  flags = flags,
  main = main,
}
