-- The manual page, neap(1), in roff.

local commands = require "neap.commands"
local host = require "neap.native.host"
local script = require "neap.script"
local tree = require "neap.tree"

local DESCRIPTION = "Neap simulates flows and learns them. Its solvers and its neural networks share one tensor. "
  .. "Results go to standard output, and progress to standard error. After a command or script, --help says more."

local STATUSES = { { "0", "success" }, { "1", "the run failed" }, { "2", "the call was wrong" }, { "130", "Ctrl-C" } }

local ENVIRONMENT = {
  { "NEAP_CACHE_MB", "the most that a dataset keeps in memory" },
  { "NEAP_CHECKPOINT_SECONDS", "the time between checkpoints" },
  { "NEAP_HISTORY", "the file of the REPL's history" },
  { "NEAP_ISA", "baseline, avx2 or avx512; by default the best that the processor has" },
  { "OMP_NUM_THREADS", "how many threads to use, without --threads" },
}

local ESCAPES = { ["\\"] = "\\e", ["-"] = "\\-", ["'"] = "\\(aq", ["`"] = "\\(ga" }

local function code_point(character)
  local code = character:byte() % 2 ^ (7 - #character)
  for i = 2, #character do
    code = code * 64 + character:byte(i) % 64
  end
  return ("\\[u%04X]"):format(code)
end

local function escape(words)
  return "\\&" .. words:gsub("[\\'`-]", ESCAPES):gsub("[\194-\244][\128-\191]+", code_point)
end

local function items(rows)
  local lines = {}
  for i, row in ipairs(rows) do
    lines[i] = (".TP\n\\fB%s\\fR\n%s"):format(escape(row[1]), escape(row[2]))
  end
  return table.concat(lines, "\n")
end

local function describe_commands()
  local lines = {}
  for _, form in ipairs(commands.forms()) do
    local flags = {}
    for i, flag in ipairs(form.flags or {}) do
      flags[i] = { flag[1] .. (flag.value and " " .. flag.value or ""), flag.help }
    end
    lines[#lines + 1] = items { { form.usage, ("It %s."):format(form.summary) } }
    lines[#lines + 1] = #flags > 0 and ".RS\n" .. items(flags) .. "\n.RE" or nil
  end
  return table.concat(lines, "\n")
end

local function describe_scripts()
  local sources, rows = script.bundled(), {}
  for i, name in ipairs(tree.keys(sources)) do
    rows[i] = { name, script.summary(sources[name]) }
  end
  return items(rows)
end

---@return string
return function()
  local lines = { ('.TH NEAP 1 "" "neap %s" "User Commands"\n.nh\n.ad l'):format(host.version) }
  for _, section in ipairs {
    { "NAME", "neap \\- " .. commands.SUMMARY },
    {
      "SYNOPSIS",
      "\\fBneap\\fR [\\fISCRIPT\\fR | \\fICOMMAND\\fR] [\\fIkey\\fR=\\fIvalue\\fR ...] [\\fIflag\\fR ...]",
    },
    { "DESCRIPTION", escape(DESCRIPTION) },
    { "COMMANDS", describe_commands() },
    { "BUNDLED SCRIPTS", describe_scripts() },
    { "ENVIRONMENT", items(ENVIRONMENT) },
    { "EXIT STATUS", items(STATUSES) },
    { "SEE ALSO", "The whole manual is in \\fIshare/doc/neap\\fR, under the prefix that Neap is installed in." },
  } do
    lines[#lines + 1] = ('.SH "%s"\n%s'):format(section[1], section[2])
  end
  return table.concat(lines, "\n")
end
