-- `neap validate`

local arguments = require "neap.arguments"
local errors = require "neap.errors"
local failure = require "neap.failure"
local host = require "neap.native.host"
local text = require "neap.text"
local tree = require "neap.tree"
local validation = require "neap.validation"

---@param call neap.Call
---@return string[]
local function chosen(call)
  local known, names = tree.keys(validation.cases), {}
  for name in (call.flags.only or ""):gmatch "[^,]+" do
    if not validation.cases[name] then
      failure.refuse("there is no case '%s' %s", name, errors.suggestion(name, known))
    end
    names[#names + 1] = name
  end
  for _, name in ipairs(#names == 0 and known or {}) do
    names[#names + 1] = (call.flags.all or not validation.cases[name].long) and name or nil
  end
  return names
end

---@param call neap.Call
local function main(call)
  host.threads(call.flags.threads)
  local checks, failures = 0, 0
  for _, name in ipairs(chosen(call)) do
    local case, start, lines = validation.cases[name], host.clock(), {}
    print(("%s: %s"):format(name, case.title))
    io.stdout:flush()
    for i, row in ipairs(case.run(call.flags.coarse == true)) do
      local passed, wanted = validation.judge(row)
      lines[i] = { passed and "ok" or "FAILED", ("%.5g"):format(row[2]), wanted, row[1] }
      checks, failures = checks + 1, failures + (passed and 0 or 1)
    end
    print(("%s\n  (%s)\n"):format(text.columns(lines, "  "), text.duration(host.clock() - start)))
  end
  errors.check(failures == 0, "%d of %s failed", failures, text.count(checks, "check"))
  print(("%s passed."):format(text.count(checks, "check")))
end

---@type neap.Command
return {
  usage = "neap validate [--only CASE,...] [--all] [--coarse]",
  summary = "runs flows with known answers, and prints our figures beside the references",
  operands = {},
  flags = {
    { "--only", value = "CASE,...", help = "of " .. table.concat(tree.keys(validation.cases), ", ") },
    { "--all", help = "also the cases that take minutes each" },
    { "--coarse", help = "on coarse grids, in seconds" },
    arguments.THREADS,
  },
  main = main,
}
